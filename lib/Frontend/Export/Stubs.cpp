// Type stubs, from a manifest.

#include "Manifest.h"

#include <map>

using namespace llvm;

namespace kernelc {
namespace {

/// A module, or a C++ namespace or class in it.
struct Scope {
  std::map<StringRef, Scope> scopes;
  std::map<StringRef, std::vector<const json::Object *>> names;
};

} // namespace

static StringRef getScalarHint(StringRef scalar) {
  return scalar.empty()                ? "None"
         : scalar == "bool"            ? "bool"
         : scalar.starts_with("std::") ? "int"
                                       : "float";
}

static StringRef getHint(const json::Object &param) {
  const StringRef kind = *param.getString("kind");
  if (kind == "scalar")
    return getScalarHint(*param.getString("scalar"));
  if (param.getInteger("guarantee").value_or(0) != 0)
    return kind == "fresh" ? "_kc.Fresh" : "_kc.Checked";
  if (kind != "array")
    return kind == "bytes" ? "bytes" : "object";
  if (const json::Array *tile = param.getArray("tile"); tile && !tile->empty())
    return "_kc.Output | _kc.Partition";
  return *param.getBoolean("writes") ? "_kc.Output" : "_kc.Array";
}

static void writeFunction(raw_ostream &out, StringRef name, const json::Object &item,
                          unsigned indent) {
  if (indent > 0)
    out.indent(indent) << "@staticmethod\n";
  out.indent(indent) << "def " << name << '(';
  ListSeparator comma;
  if (item.getBoolean("takes_shape").value_or(false))
    out << comma << "_shape: _kc.Shape, /";
  bool isOptional = false;
  for (const json::Value &value : *item.getArray("params")) {
    const json::Object &param = *value.getAsObject();
    isOptional |= param.get("default") != nullptr;
    out << comma << *param.getString("name") << ": " << getHint(param)
        << (param.get("optional") ? " | None" : "") << (isOptional ? " = ..." : "");
  }
  out << ") -> " << getScalarHint(item.getString("result").value_or("")) << ":\n";
  out.indent(indent + 4) << "\"\"\"";
  const StringRef doc = item.getString("doc").value_or("");
  for (const char letter : doc)
    out << (letter == '"' || letter == '\\' ? "\\" : "") << letter;
  out << "\"\"\"\n";
}

static void writeScope(raw_ostream &out, const Scope &scope, unsigned indent) {
  for (const auto &[name, items] : scope.names) {
    out << '\n';
    if (items.size() == 1 && items[0]->get("entry") && !items[0]->get("arguments"))
      writeFunction(out, name, *items[0], indent);
    else
      out.indent(indent) << name << ": _kc.Template\n";
  }
  for (const auto &[name, inner] : scope.scopes) {
    (out << '\n').indent(indent) << "class " << name << ":";
    writeScope(out, inner, indent + 4);
  }
}

std::string writeStubs(const json::Array &items) {
  Scope module;
  for (const json::Value &value : items) {
    const json::Object &item = *value.getAsObject();
    if (item.get("obstacle"))
      continue;
    const json::Array &path = *item.getArray("python_path");
    Scope *scope = &module;
    for (const json::Value &step : drop_end(path))
      scope = &scope->scopes[*step.getAsString()];
    scope->names[*path.back().getAsString()].push_back(&item);
  }
  std::string text = "# Written by kernelc.\nimport kernelc as _kc\nimport kernelc as kernelc\n";
  raw_string_ostream out(text);
  writeScope(out, module, 0);
  return text;
}

} // namespace kernelc
