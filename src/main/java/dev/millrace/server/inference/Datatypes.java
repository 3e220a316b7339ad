package dev.millrace.server.inference;

import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.Refusals;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/** The protocol's names for element types. */
public final class Datatypes {
  private static final Map<String, ElementType> BY_NAME =
      Arrays.stream(ElementType.values())
          .filter(type -> name(type).isPresent())
          .collect(Collectors.toUnmodifiableMap(Datatypes::of, type -> type));

  private Datatypes() {}

  public static String of(ElementType type) {
    return name(type)
        .orElseThrow(
            () ->
                new MillraceException(
                    Fault.UNSUPPORTED,
                    "the protocol has no datatype for " + type + ": use POST /executions"));
  }

  public static ElementType parse(String datatype) {
    ElementType type = BY_NAME.get(datatype);
    if (type == null) {
      throw Refusals.invalid(
          "the datatype %s is none of %s"
              .formatted(Refusals.quote(datatype), BY_NAME.keySet().stream().sorted().toList()));
    }
    return type;
  }

  private static Optional<String> name(ElementType type) {
    return Optional.ofNullable(
        switch (type) {
          case PRED -> "BOOL";
          case S8, S16, S32, S64 -> "INT" + type.bits();
          case U8, U16, U32, U64 -> "UINT" + type.bits();
          case F16, F32, F64 -> "FP" + type.bits();
          case BF16 -> "BF16";
          default -> null;
        });
  }
}
