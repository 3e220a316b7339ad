package dev.millrace.frontend.bytecode;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.SourceLocation;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.tensor.ElementType;
import java.util.List;
import java.util.Locale;

/** MLIR's own types and attributes, by their codes. An artifact has them beside VHLO's. */
final class BuiltinDialect {
  private static final int UNSIGNED = 2;

  private BuiltinDialect() {}

  static Attribute attribute(EntryReader in) {
    int code = in.code();
    return switch (code) {
      case 0 -> in.array();
      case 1 -> in.dictionary();
      case 2, 3 -> new Attribute.Text(in.string());
      case 4, 5 -> new Attribute.Text(in.text());
      case 6 -> new Attribute.OfType(in.type());
      case 7 -> new Attribute.Bool(true);
      case 8, 9 -> in.number();
      case 18 -> in.dense();
      default -> new Attribute.Opaque("MLIR's attribute of code " + code);
    };
  }

  static SourceLocation location(EntryReader in) {
    return switch (in.code()) {
      case 10 -> SourceLocation.callSite(in.location(), in.location());
      case 11 -> SourceLocation.file(in.text(), in.code());
      case 12, 13 -> SourceLocation.fused(in.list(in::location));
      case 14 -> SourceLocation.named(in.text(), in.location());
      // A range, whose first number is its first line.
      case 22 -> SourceLocation.file(in.text(), in.unsigned() == 0 ? 0 : in.code());
      default -> SourceLocation.UNKNOWN;
    };
  }

  static Type type(EntryReader in) {
    int code = in.code();
    return switch (code) {
      case 0 -> integer(in.unsigned());
      case 1 -> new Type.Scalar(ElementType.S64);
      case 2 -> in.function();
      case 3 -> new Type.Scalar(ElementType.BF16);
      case 4 -> new Type.Scalar(ElementType.F16);
      case 5 -> new Type.Scalar(ElementType.F32);
      case 6 -> new Type.Scalar(ElementType.F64);
      case 9 -> in.complex();
      case 13 -> in.tensor(List.of());
      case 15 -> new Type.Tuple(in.list(in::type));
      case 22 -> new Type.Scalar(ElementType.F8E5M2);
      case 23 -> new Type.Scalar(ElementType.F8E4M3);
      case 24 -> new Type.Scalar(ElementType.F8E4M3FN);
      case 25 -> new Type.Scalar(ElementType.F8E5M2FNUZ);
      case 26 -> new Type.Scalar(ElementType.F8E4M3FNUZ);
      case 27 -> new Type.Scalar(ElementType.F8E4M3B11FNUZ);
      case 28 -> new Type.Scalar(ElementType.F8E3M4);
      case 29 -> new Type.Scalar(ElementType.F4E2M1FN);
      case 32 -> new Type.Scalar(ElementType.F8E8M0FNU);
      default -> new Type.Other("MLIR's type of code " + code);
    };
  }

  /** A type that had no code yet is written as text. */
  static Type namedType(String name) {
    return name.equals("!stablehlo.token")
        ? new Type.Token()
        : ElementType.named(name.toLowerCase(Locale.ROOT))
            .<Type>map(Type.Scalar::new)
            .orElseGet(() -> new Type.Other(name));
  }

  private static Type integer(long widthAndSignedness) {
    long width = widthAndSignedness >>> 2;
    return width == 1
        ? new Type.Scalar(ElementType.PRED)
        : namedType(((widthAndSignedness & 3) == UNSIGNED ? "u" : "s") + width);
  }
}
