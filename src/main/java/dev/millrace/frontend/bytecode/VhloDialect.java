package dev.millrace.frontend.bytecode;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.tensor.ElementType;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** VHLO's types and attributes, by their codes. */
final class VhloDialect {
  private VhloDialect() {}

  static Attribute attribute(EntryReader in) {
    int code = in.code();
    return switch (code) {
      case 1 -> in.array();
      case 2 -> new Attribute.Bool(in.unsigned() != 0);
      case 3 -> in.oneOf("EQ", "NE", "GE", "GT", "LE", "LT");
      case 4 -> in.oneOf("NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED");
      // A custom call's API version, which text gives as a number.
      case 5 -> new Attribute.Int(in.unsigned(), ElementType.S32);
      case 6 -> in.dictionary();
      case 7 -> in.oneOf("FFT", "IFFT", "RFFT", "IRFFT");
      case 8, 9 -> in.number();
      case 10 -> new Attribute.Opaque("#stablehlo.output_operand_alias");
      case 11 -> in.oneOf("DEFAULT", "HIGH", "HIGHEST");
      case 12 -> in.oneOf("DEFAULT", "THREE_FRY", "PHILOX");
      case 13 -> in.oneOf("INVALID", "UNIFORM", "NORMAL");
      case 14 -> new Attribute.Text(in.string());
      case 15 -> in.dense();
      case 16 -> in.oneOf("TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT");
      case 17 -> new Attribute.OfType(in.type());
      // A tensor's bounds.
      case 18 -> in.integers();
      case 19, 20 -> new Attribute.Opaque("#stablehlo.result_accuracy");
      case 21 -> ShardyDialect.factor(in);
      case 22 -> axis(in);
      case 23 -> new Attribute.Dictionary(Map.of("mesh", in.attribute(), "axes", in.attribute()));
      case 24 ->
          new Attribute.Dictionary(
              Map.of("name", in.attribute(), "size", new Attribute.Int(in.signed())));
      case 25 -> mesh(in);
      default -> throw in.artifact().tooNew("VHLO's attribute of code " + code);
    };
  }

  static Type type(EntryReader in) {
    int code = in.code();
    ElementType element = element(code);
    if (element != null) {
      return new Type.Scalar(element);
    }
    return switch (code) {
      case 1 -> in.complex();
      case 8 -> in.function();
      case 20 -> in.tensor(List.of());
      case 21 -> in.tensor(bounds(in));
      case 22 -> new Type.Token();
      case 23 -> new Type.Tuple(in.list(in::type));
      case 24, 30 -> new Type.Other("!quant.uniform");
      case 25 -> new Type.Other("tensor<*x...>");
      case 26 -> new Type.Other("!shape.witness");
      case 33 -> new Type.Other("none");
      case 34 -> new Type.Other("tf32");
      case 38 -> new Type.Other("f6E2M3FN");
      case 39 -> new Type.Other("f6E3M2FN");
      case 41 -> new Type.Other("memref");
      case 42 -> new Type.Future(in.list(in::type));
      default -> throw in.artifact().tooNew("VHLO's type of code " + code);
    };
  }

  private static @Nullable ElementType element(int code) {
    return switch (code) {
      case 0 -> ElementType.PRED;
      case 2 -> ElementType.BF16;
      case 3 -> ElementType.F16;
      case 4 -> ElementType.F32;
      case 5 -> ElementType.F64;
      case 6 -> ElementType.F8E4M3FN;
      case 7 -> ElementType.F8E5M2;
      case 10 -> ElementType.S4;
      case 11 -> ElementType.S8;
      case 12 -> ElementType.S16;
      case 13 -> ElementType.S32;
      case 9, 14 -> ElementType.S64;
      case 15 -> ElementType.U4;
      case 16 -> ElementType.U8;
      case 17 -> ElementType.U16;
      case 18 -> ElementType.U32;
      case 19 -> ElementType.U64;
      case 27 -> ElementType.F8E4M3FNUZ;
      case 28 -> ElementType.F8E5M2FNUZ;
      case 29 -> ElementType.F8E4M3B11FNUZ;
      case 31 -> ElementType.S2;
      case 32 -> ElementType.U2;
      case 35 -> ElementType.F8E4M3;
      case 36 -> ElementType.F8E3M4;
      case 37 -> ElementType.F4E2M1FN;
      case 40 -> ElementType.F8E8M0FNU;
      default -> null;
    };
  }

  private static List<Long> bounds(EntryReader in) {
    if (in.attribute() instanceof Attribute.Array(List<Attribute> bounds)
        && bounds.stream().allMatch(Attribute.Int.class::isInstance)) {
      return bounds.stream().map(bound -> ((Attribute.Int) bound).value()).toList();
    }
    throw in.artifact().tooNew("a tensor with an encoding other than bounds");
  }

  private static Attribute axis(EntryReader in) {
    Map<String, Attribute> fields = new HashMap<>(Map.of("name", in.attribute()));
    if (in.unsigned() != 0) {
      fields.putAll(in.fields());
    }
    return new Attribute.Dictionary(fields);
  }

  private static Attribute mesh(EntryReader in) {
    Map<String, Attribute> fields = new HashMap<>(Map.of("axes", in.attribute()));
    in.optionalAttribute().ifPresent(ids -> fields.put("device_ids", ids));
    return new Attribute.Dictionary(fields);
  }
}
