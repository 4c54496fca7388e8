// Assembles the kernels in *.spvasm. SPIR-V is the one form of kernel that every libsycl takes on both OpenCL and
// Level Zero with no compiler in the stack. The syntax is that of spirv-as, cut down to what those kernels use.
#pragma once

#include <cctype>
#include <cstdint>
#include <cstring>
#include <map>

#include "outcome.hpp"

namespace probe {

using Blanks = std::map<std::string, std::string>; // what to put for each {name} of the text

inline const std::map<std::string, uint32_t> kSpirvWords = {
    {"OpMemoryModel", 14}, {"OpEntryPoint", 15}, {"OpExecutionMode", 16}, {"OpCapability", 17}, {"OpExtension", 10},
    {"OpTypeVoid", 19}, {"OpTypeBool", 20}, {"OpTypeInt", 21}, {"OpTypeFloat", 22}, {"OpTypeVector", 23},
    {"OpTypePointer", 32}, {"OpTypeFunction", 33}, {"OpConstant", 43}, {"OpFunction", 54}, {"OpFunctionParameter", 55},
    {"OpFunctionEnd", 56}, {"OpVariable", 59}, {"OpLoad", 61}, {"OpStore", 62}, {"OpPtrAccessChain", 67},
    {"OpDecorate", 71}, {"OpCompositeExtract", 81}, {"OpCopyObject", 83}, {"OpUConvert", 113}, {"OpBitcast", 124},
    {"OpIAdd", 128}, {"OpISub", 130}, {"OpIMul", 132}, {"OpUDiv", 134}, {"OpSelect", 169}, {"OpINotEqual", 171},
    {"OpControlBarrier", 224}, {"OpLabel", 248}, {"OpReturn", 253}, {"OpGroupAll", 261}, {"OpGroupAny", 262},
    {"OpGroupBroadcast", 263}, {"OpGroupIAdd", 264}, {"OpGroupFAdd", 265}, {"OpSubgroupShuffleINTEL", 5571},
    {"OpSubgroupShuffleDownINTEL", 5572}, {"OpSubgroupShuffleUpINTEL", 5573}, {"OpSubgroupShuffleXorINTEL", 5574},
    {"OpSubgroupBlockReadINTEL", 5575}, {"OpSubgroupBlockWriteINTEL", 5576},
    // Capabilities. Kernel is an execution model too, with the same number.
    {"Addresses", 4}, {"Linkage", 5}, {"Kernel", 6}, {"Float64", 10}, {"Int64", 11}, {"Groups", 18},
    {"SubgroupDispatch", 58}, {"SubgroupShuffleINTEL", 5568}, {"SubgroupBufferBlockIOINTEL", 5569},
    // Models, storage classes, decorations and group operations.
    {"Physical64", 2}, {"OpenCL", 2}, {"None", 0}, {"Input", 1}, {"CrossWorkgroup", 5}, {"BuiltIn", 11},
    {"Constant", 22}, {"LinkageAttributes", 41}, {"Import", 1}, {"Reduce", 0}, {"InclusiveScan", 1},
    {"ExclusiveScan", 2},
    // Built-in variables.
    {"GlobalInvocationId", 28}, {"NumSubgroups", 38}, {"SubgroupId", 40}, {"SubgroupLocalInvocationId", 41},
    {"SubgroupSize", 36}};
constexpr uint32_t kSubgroupSizeMode = 35; // the execution mode, which shares its name with the variable

inline std::string filled(std::string all, const Blanks &blanks) {
  for (const auto &[name, value] : blanks)
    for (size_t at; (at = all.find("{" + name + "}")) != std::string::npos;) all.replace(at, name.size() + 2, value);
  return all;
}

// One line's words with the result, if any, moved to where the binary form has it.
inline std::vector<std::string> instruction(const std::string &line) {
  std::vector<std::string> words;
  std::istringstream in(line.substr(0, line.find(';')));
  for (std::string word; in >> word;) words.push_back(word);
  if (words.size() < 3 || words[1] != "=") return words;
  const std::string result = words[0];
  words.erase(words.begin(), words.begin() + 2);
  const bool typed = words[0] != "OpLabel" && words[0].rfind("OpType", 0) != 0;
  words.insert(words.begin() + (typed ? 2 : 1), result);
  return words;
}

inline std::vector<uint32_t> assemble(const std::string &name, const Blanks &blanks = {}) {
  std::vector<uint32_t> module = {0x07230203, 0x00010100 /* version 1.1 */, 0, 0 /* the bound of the ids */, 0};
  std::map<std::string, uint32_t> ids;
  for (const auto &line : lines(filled(source(name), blanks))) {
    const auto words = instruction(line);
    if (words.empty()) continue;
    const size_t start = module.size();
    for (const auto &word : words) {
      if (word[0] == '%') {
        module.push_back(ids.emplace(word, ids.size() + 1).first->second);
      } else if (std::isdigit(word[0])) {
        module.push_back(std::stoul(word, nullptr, 0));
      } else if (word[0] == '"') {
        const size_t length = word.size() - 2, at = module.size();
        module.resize(at + length / 4 + 1); // ended and padded with zeros
        std::memcpy(&module[at], &word[1], length);
      } else if (words[0] == "OpExecutionMode" && word == "SubgroupSize") {
        module.push_back(kSubgroupSizeMode);
      } else if (kSpirvWords.count(word)) {
        module.push_back(kSpirvWords.at(word));
      } else {
        untestable(name, " has a word that the probe cannot assemble: ", word);
      }
    }
    module[start] |= (module.size() - start) << 16;
  }
  module[3] = ids.size() + 1;
  return module;
}

} // namespace probe
