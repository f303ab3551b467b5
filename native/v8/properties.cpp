#include "v8/properties.h"

#include <algorithm>

#include "platform/platform.h"

namespace loopscope::v8 {
namespace {

constexpr int kWord = sizeof(Tagged), kArrayData = 16;
constexpr uint32_t kMostWords = 4096;
constexpr int kLongestName = 64;
// A key, its details and its value in a descriptor; a key, its value and its details in a
// dictionary.
constexpr int kEntryWords = 3;
constexpr int kDictionaryHeaderWords = 3;

struct PropertyLayout {
  HeapLayout heap = Layout();
  int descriptors = heap.Find({"class_Map__instance_descriptors_offset"});
  int first_descriptor = heap.Find({"class_DescriptorArray__header_size__uintptr_t"});
  int count_mask = heap.Find({"bit_field3_number_of_own_descriptors_mask"});
  int count_shift = heap.Find({"bit_field3_number_of_own_descriptors_shift"});
  int first_field =
      heap.Find({"class_Map__inobject_properties_start_or_constructor_function_index__char"});
  int index_mask = heap.Find({"prop_index_mask"});
  int index_shift = heap.Find({"prop_index_shift"});
  int not_a_field = heap.Find({"prop_location_mask"}) | heap.Find({"prop_kind_mask"});
  int dictionary_prefix = heap.Find({"namedictionaryshape_prefix_size"});
  int object_type = heap.Find({"type_JSObject__JS_OBJECT_TYPE"});
  int array_type = heap.Find({"type_JSArray__JS_ARRAY_TYPE"});
  int elements = heap.Find({"class_JSObject__elements__Object"});
  int symbol_type = heap.Find({"type_Symbol__SYMBOL_TYPE"});
  int symbol_description = heap.Find({"class_Symbol__name__Object"});
  int map_table = heap.Find({"class_JSObject__internal_fields__uintptr_t"});
};

const PropertyLayout& Where() {
  static const PropertyLayout layout;
  return layout;
}

std::vector<Tagged> Words(Tagged object, int offset, uint32_t count) {
  std::vector<Tagged> words(IsObject(object) ? std::min(count, kMostWords) : 0);
  if (!platform::ReadMemory(object - 1 + offset, words.data(), words.size() * kWord)) words.clear();
  return words;
}

std::u16string NameOf(Tagged key) {
  if (TypeOf(key) == Where().symbol_type) key = Field(key, Where().symbol_description);
  std::u16string name;
  int length = StringLength(key);
  return length <= kLongestName && AppendText(key, 0, length, name) ? name : u"";
}

uint32_t FlagsOf(Tagged map) { return platform::Read<uint32_t>(map - 1 + Layout().map_flags); }

}  // namespace

PropertyReader::Properties PropertyReader::InFields(Tagged object) {
  const PropertyLayout& where = Where();
  Tagged map = Field(object, 0);
  int first = platform::Read<uint8_t>(map - 1 + where.first_field);
  int inside = platform::Read<uint8_t>(map - 1 + Layout().map_instance_words) - first;
  uint32_t count = (FlagsOf(map) & where.count_mask) >> where.count_shift;
  auto words = Words(Field(map, where.descriptors), where.first_descriptor, count * kEntryWords);
  Tagged outside = Field(object, Layout().object_properties);

  Properties properties;
  for (size_t at = 0; at + kEntryWords <= words.size(); at += kEntryWords) {
    int details = IntegerOf(words[at + 1]);
    if (details & where.not_a_field) continue;
    int index = (details & where.index_mask) >> where.index_shift;
    properties[NameOf(words[at])] = index < inside
                                        ? Field(object, (first + index) * kWord)
                                        : Field(outside, kArrayData + (index - inside) * kWord);
  }
  return properties;
}

PropertyReader::Properties PropertyReader::InDictionary(Tagged dictionary) {
  auto words = Words(dictionary, kArrayData, Length(dictionary));
  Properties properties;
  for (size_t at = kDictionaryHeaderWords + Where().dictionary_prefix;
       at + kEntryWords <= words.size(); at += kEntryWords) {
    // An empty entry has the same word throughout.
    if (words[at] != words[at + 1]) properties[NameOf(words[at])] = words[at + 1];
  }
  return properties;
}

PropertyReader::Properties PropertyReader::InPairs(Tagged elements) {
  auto words = Words(elements, kArrayData, Length(elements));
  Properties properties;
  for (size_t at = 0; at + 2 <= words.size(); at += 2) {
    std::u16string name = NameOf(words[at]);
    for (char16_t& letter : name) letter += letter >= u'A' && letter <= u'Z' ? u'a' - u'A' : 0;
    properties.emplace(name, words[at + 1]);
  }
  return properties;
}

Tagged PropertyReader::Get(Tagged object, const std::u16string& name) {
  auto [known, is_new] = objects_.try_emplace(object);
  int type = is_new && Where().heap.complete ? TypeOf(object) : -1;
  if (type == Where().array_type) known->second = InPairs(Field(object, Where().elements));
  if (type == Where().object_type) {
    bool has_dictionary = FlagsOf(Field(object, 0)) >> Layout().map_is_dictionary_bit & 1;
    known->second =
        has_dictionary ? InDictionary(Field(object, Layout().object_properties)) : InFields(object);
  }
  auto found = known->second.find(name);
  return found == known->second.end() ? 0 : found->second;
}

// In its table, each value follows its key.
Tagged ValueInMap(Tagged map, Tagged key) {
  if (TypeOf(map) != Layout().js_map_type || !Where().heap.complete) return 0;
  Tagged table = Field(map, Where().map_table);
  auto words = Words(table, kArrayData, Length(table));
  auto found = std::find(words.begin(), words.end(), key);
  return words.end() - found > 1 ? found[1] : 0;
}

}  // namespace loopscope::v8
