// How a probe reads its options and tells what it found. Each way to fail has an exit code of its own, so that the
// search never takes one for another.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace probe {

enum Exit { kPass = 0, kWrong = 1, kNoDevice = 2, kError = 3, kUntestable = 125 };

template <class... Parts> std::string text(const Parts &...parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

// Flushed, since a driver may crash or hang right afterwards.
template <class... Parts> void say(const Parts &...parts) {
  std::puts(text(parts...).c_str());
  std::fflush(stdout);
}

template <class... Parts> void note(const Parts &...parts) { say("bisect-env note: ", parts...); }

template <class... Parts> void fact(const std::string &key, const Parts &...parts) {
  say("bisect-env fact: ", key, " = ", parts...);
}

// Skips destructors: they wait for the device, which may be stuck or virtual.
template <class... Parts> [[noreturn]] void end(Exit code, const Parts &...parts) {
  say(parts...);
  std::_Exit(code);
}

template <class... Parts> [[noreturn]] void untestable(const Parts &...parts) {
  end(kUntestable, "bisect-env untestable: ", parts...);
}

template <class Items> std::string joined(const Items &items, const char *separator = ", ") {
  std::string all;
  for (const auto &item : items) all += text(all.empty() ? "" : separator, item);
  return all;
}

// Empty when unset.
inline std::string variable(const std::string &name) {
  const char *value = std::getenv(name.c_str());
  return value ? value : "";
}

inline std::vector<std::string> lines(const std::string &all) {
  std::vector<std::string> found;
  std::istringstream in(all);
  for (std::string line; std::getline(in, line);) found.push_back(line);
  return found;
}

// The matrix may set an option's variable itself, past the tool's checks, so these two check again.
inline unsigned long number(const std::string &name) {
  const std::string value = variable(name);
  char *rest = nullptr;
  const unsigned long found = std::strtoul(value.c_str(), &rest, 10);
  if (*rest || found == 0 || value[0] == '-') untestable(name, " must be a positive whole number, not '", value, "'");
  return found;
}

// The one of `names` that the variable holds, or for `all` every one.
inline std::vector<std::string> chosen(const std::string &name, const std::vector<std::string> &names) {
  const std::string value = variable(name);
  if (value == "all") return names;
  for (const auto &known : names)
    if (value == known) return {known};
  untestable(name, " must be all or one of ", joined(names), ", not '", value, "'");
}

// A kernel that lies beside the programs.
inline std::string source(const std::string &name) {
  std::ifstream file(variable("PROBE_DIR") + "/" + name);
  if (!file) untestable("cannot read $PROBE_DIR/", name);
  return text(file.rdbuf());
}

} // namespace probe
