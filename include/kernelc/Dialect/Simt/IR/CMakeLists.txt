kernelc_tablegen(Simt.td SimtOps.h.inc -gen-op-decls SimtOps.cpp.inc -gen-op-defs)
kernelc_tablegen(SimtBase.td
  SimtDialect.h.inc -gen-dialect-decls SimtDialect.cpp.inc -gen-dialect-defs
  SimtTypes.h.inc -gen-typedef-decls SimtTypes.cpp.inc -gen-typedef-defs)
kernelc_tablegen(SimtAttributes.td
  SimtAttributes.h.inc -gen-attrdef-decls SimtAttributes.cpp.inc -gen-attrdef-defs
  SimtEnums.h.inc -gen-enum-decls SimtEnums.cpp.inc -gen-enum-defs)
kernelc_tablegen(SimtInterfaces.td
  SimtInterfaces.h.inc -gen-op-interface-decls SimtInterfaces.cpp.inc -gen-op-interface-defs)
