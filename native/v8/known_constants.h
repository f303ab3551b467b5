// Written by test/runners/v8-constants.js. Each value is for one of the versions of V8.
#pragma once

namespace loopscope::v8 {

inline constexpr const char* kKnownVersions[] = {"11.3.", "12.4.", "13.6.", "14.6."};
inline constexpr int kNone = -9999;

struct KnownConstant {
  const char* name;
  int values[4];
};

// clang-format off
inline constexpr KnownConstant kKnownConstants[] = {
    {"off_fp_function", {-16, -16, -16, -16}},
    {"off_fp_context", {-8, -8, -8, -8}},
    {"off_fp_bytecode_array", {-32, -32, -32, -32}},
    {"off_fp_bytecode_offset", {-40, -40, -40, -40}},
    {"frametype_EntryFrame", {1, 1, 1, 1}},
    {"frametype_ConstructEntryFrame", {2, 2, 2, 2}},
    {"kIsolateFastCCallCallerFpOffset", {232, 240, 296, 304}},
    {"kIsolateFastCCallCallerPcOffset", {240, 248, 288, 296}},
    {"class_Map__instance_type__uint16_t", {12, 12, 12, 12}},
    {"class_Map__instance_size_in_words__char", {8, 8, 8, 8}},
    {"class_Map__bit_field3__int", {16, 16, 16, 16}},
    {"bit_field3_is_dictionary_map_shift", {21, 21, 21, 21}},
    {"FirstNonstringType", {128, 128, 128, 128}},
    {"type_BytecodeArray__BYTECODE_ARRAY_TYPE", {191, 205, 186, 185}},
    {"type_DebugInfo__DEBUG_INFO_TYPE", {153, 154, 154, 153}},
    {"type_InstructionStream__INSTRUCTION_STREAM_TYPE", {252, 210, 192, 192}},
    {"type_JSMap__JS_MAP_TYPE", {2108, 2110, 2112, 2114}},
    {"type_ScopeInfo__SCOPE_INFO_TYPE", {261, 272, 280, 286}},
    {"type_Script__SCRIPT_TYPE", {167, 167, 167, 166}},
    {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", {262, 274, 282, 288}},
    {"type_FixedArray__FIXED_ARRAY_TYPE", {175, 174, 205, 205}},
    {"type_TrustedFixedArray__TRUSTED_FIXED_ARRAY_TYPE", {kNone, 213, 197, 197}},
    {"type_ProtectedFixedArray__PROTECTED_FIXED_ARRAY_TYPE", {kNone, 211, 193, 193}},
    {"class_JSFunction__shared__SharedFunctionInfo", {24, 32, 32, 32}},
    {"class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_", {kNone, kNone, 24, 24}},
    {"class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_", {kNone, 16, kNone, kNone}},
    {"class_SharedFunctionInfo__name_or_scope_info__Object", {16, kNone, kNone, kNone}},
    {"class_SharedFunctionInfo__script__Tagged_HeapObject_", {kNone, 32, 40, 40}},
    {"class_SharedFunctionInfo__script_or_debug_info__HeapObject", {32, kNone, kNone, kNone}},
    {"scopeinfo_idx_ncontextlocals", {2, 2, 2, 2}},
    {"scopeinfo_idx_first_vars", {3, 3, 5, 5}},
    {"class_Script__source__Object", {8, 8, 8, 8}},
    {"class_Script__name__Object", {16, 16, 16, 16}},
    {"class_Script__line_ends__Object", {56, 56, 56, 56}},
    {"class_Script__compiled_lazy_function_positions__Tagged_Object_", {kNone, 96, 96, 96}},
    {"class_Script__compiled_lazy_function_positions__Object", {96, kNone, kNone, kNone}},
    {"class_BytecodeArray__data__uintptr_t", {54, 64, 64, 64}},
    {"class_BytecodeArray__wrapper__Tagged_BytecodeWrapper_", {kNone, 16, 16, 16}},
    {"class_Code__instruction_start__Address", {kNone, 40, 40, 40}},
    {"class_Code__deoptimization_data__FixedArray", {16, kNone, kNone, kNone}},
    {"DeoptimizationDataLiteralArrayIndex", {2, 2, 3, 3}},
    {"DeoptimizationDataInliningPositionsIndex", {7, 7, 8, 8}},
    {"class_Map__instance_descriptors_offset", {40, 40, 40, 40}},
    {"class_DescriptorArray__header_size__uintptr_t", {24, 24, 24, 32}},
    {"bit_field3_number_of_own_descriptors_mask", {1047552, 1047552, 1047552, 1047552}},
    {"bit_field3_number_of_own_descriptors_shift", {10, 10, 10, 10}},
    {"class_Map__inobject_properties_start_or_constructor_function_index__char", {9, 9, 9, 9}},
    {"prop_index_mask", {536346624, 536346624, 536346624, 536346624}},
    {"prop_index_shift", {19, 19, 19, 19}},
    {"prop_location_mask", {32, 32, 32, 32}},
    {"prop_kind_mask", {1, 1, 1, 1}},
    {"namedictionaryshape_prefix_size", {3, 3, 3, 3}},
    {"type_JSObject__JS_OBJECT_TYPE", {1057, 1057, 1057, 1057}},
    {"type_JSArray__JS_ARRAY_TYPE", {2113, 2115, 2119, 2121}},
    {"class_JSObject__elements__Object", {16, 16, 16, 16}},
    {"type_Symbol__SYMBOL_TYPE", {128, 128, 128, 128}},
    {"class_Symbol__name__Object", {16, 16, 16, 16}},
    {"class_JSObject__internal_fields__uintptr_t", {24, 24, 24, 24}},
};
// clang-format on

}  // namespace loopscope::v8
