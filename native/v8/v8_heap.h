// Reads V8's objects straight from memory, as a debugger does. Node exports their layout as the
// v8dbg_* constants of its postmortem metadata. Every read goes through the kernel, so a stale or
// wrong address gives zero and never a crash, and any thread may read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "platform/platform.h"

namespace loopscope::v8 {

// A pointer to a heap object with its lowest bit set, or a small integer in the upper half.
using Tagged = uintptr_t;

inline bool IsObject(Tagged value) { return (value & 3) == 1; }
inline bool IsSmallInteger(Tagged value) { return static_cast<uint32_t>(value) == 0; }
inline int IntegerOf(Tagged value) { return static_cast<int>(static_cast<uint64_t>(value) >> 32); }

// Offsets in bytes, indexes and instance types.
struct HeapLayout {
  bool complete = true;

  // The first of the names that Node exports. Without any, it is `otherwise`, or else incomplete.
  int Find(std::initializer_list<const char*> names, int otherwise = kRequired);
  static constexpr int kRequired = -9999;

  int frame_function = Find({"off_fp_function"});
  int frame_context = Find({"off_fp_context"});
  int frame_bytecode = Find({"off_fp_bytecode_array"});
  int frame_bytecode_offset = Find({"off_fp_bytecode_offset"});
  int entry_frame = Find({"frametype_EntryFrame"});
  int construct_entry_frame = Find({"frametype_ConstructEntryFrame"});
#ifdef LOOPSCOPE_WINDOWS
  // In the isolate. Native code keeps no frame pointers there, so V8's own note of the caller
  // serves.
  int c_caller_fp = Find({"kIsolateFastCCallCallerFpOffset"});
  int c_caller_pc = Find({"kIsolateFastCCallCallerPcOffset"});
#endif

  int map_instance_type = Find({"class_Map__instance_type__uint16_t"});
  int map_instance_words = Find({"class_Map__instance_size_in_words__char"}, 8);
  int map_flags = Find({"class_Map__bit_field3__int"}, 16);
  int map_is_dictionary_bit = Find({"bit_field3_is_dictionary_map_shift"}, 21);
  int first_nonstring_type = Find({"FirstNonstringType"});
  int bytecode_type = Find({"type_BytecodeArray__BYTECODE_ARRAY_TYPE"});
  int debug_info_type = Find({"type_DebugInfo__DEBUG_INFO_TYPE"}, -1);
  int instruction_stream_type = Find({"type_InstructionStream__INSTRUCTION_STREAM_TYPE"});
  int js_map_type = Find({"type_JSMap__JS_MAP_TYPE"}, -1);
  int scope_info_type = Find({"type_ScopeInfo__SCOPE_INFO_TYPE"});
  int script_type = Find({"type_Script__SCRIPT_TYPE"});
  int shared_info_type = Find({"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"});
  int fixed_array_type = Find({"type_FixedArray__FIXED_ARRAY_TYPE"});
  int trusted_array_type = Find({"type_TrustedFixedArray__TRUSTED_FIXED_ARRAY_TYPE"}, -1);
  int protected_array_type = Find({"type_ProtectedFixedArray__PROTECTED_FIXED_ARRAY_TYPE"}, -1);

  int function_shared_info = Find({"class_JSFunction__shared__SharedFunctionInfo"});
  int object_properties = 8;
  int shared_scope_info =
      Find({"class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_",
            "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
            "class_SharedFunctionInfo__name_or_scope_info__Object"});
  int shared_script = Find({"class_SharedFunctionInfo__script__Tagged_HeapObject_",
                            "class_SharedFunctionInfo__script_or_debug_info__HeapObject"});
  int scope_local_count_index = Find({"scopeinfo_idx_ncontextlocals"});
  int scope_first_local_index = Find({"scopeinfo_idx_first_vars"});

  // The fields without a constant are placed by their neighbours.
  int script_source = Find({"class_Script__source__Object"});
  int script_name = Find({"class_Script__name__Object"});
  int script_line_offset = script_name + 8;
  int script_column_offset = script_name + 16;
  int script_id = Find({"class_Script__line_ends__Object"}) + 8;
  int script_source_url = Find({"class_Script__compiled_lazy_function_positions__Tagged_Object_",
                                "class_Script__compiled_lazy_function_positions__Object"}) +
                          16;
  int script_source_map_url = script_source_url + 8;

  int bytecode_data = Find({"class_BytecodeArray__data__uintptr_t"});
  int bytecode_positions = Find({"class_BytecodeArray__wrapper__Tagged_BytecodeWrapper_"}, 24) + 8;

  int stream_code = 8;
  int code_start = Find({"class_Code__instruction_start__Address"}, 40);
  int code_data = Find({"class_Code__deoptimization_data__FixedArray"}, 8);
  int code_positions = code_data + 8;

  int deopt_literals_index = Find({"DeoptimizationDataLiteralArrayIndex"});
  int deopt_inlinings_index = Find({"DeoptimizationDataInliningPositionsIndex"});
  int deopt_shared_info_index = deopt_inlinings_index - 1;
  int deopt_exits_start_index = deopt_inlinings_index + 1;
};

const HeapLayout& Layout();

Tagged Field(Tagged object, int offset);
// Of a FixedArray or one of its kin. A weak reference comes out as a strong one.
Tagged Element(Tagged array, int index);
uint32_t Length(Tagged array);
// -1 for anything but a heap object.
int TypeOf(Tagged object);
int TypeOfInstances(Tagged map);

// Of a ByteArray, or the code of a BytecodeArray. Empty if it cannot be read.
std::vector<uint8_t> Bytes(Tagged array, int data_offset = 16);

// -1 for anything but a string.
int StringLength(Tagged string);
// Appends the characters from `from` up to `to`, and returns whether it could.
bool AppendText(Tagged string, int from, int to, std::u16string& text);

// The bytes that the instruction at the start of `code` takes, with its prefix; 0 if unknown.
int InstructionSize(const uint8_t* code, size_t available);

}  // namespace loopscope::v8
