package dev.millrace.tensor.format;

import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.Arrays;

/** The numbers that XLA's {@code xla_data.proto} gives to the fields and types of a literal. */
public final class ProtoSchema {
  static final int LITERAL_SHAPE = 1;
  static final int LITERAL_TUPLE_ELEMENTS = 10;
  static final int LITERAL_DYNAMIC_SIZES = 34;
  static final int SHAPE_TYPE = 2;
  static final int SHAPE_DIMENSIONS = 3;
  static final int SHAPE_TUPLE_ELEMENTS = 4;
  static final int SHAPE_LAYOUT = 5;
  static final int LAYOUT_MINOR_TO_MAJOR = 1;
  public static final int TYPE_TUPLE = 13;
  public static final int TYPE_TOKEN = 17;

  /** An element type's {@code PrimitiveType}, and the field that holds its data. */
  record Numbers(int type, int field) {}

  private ProtoSchema() {}

  public static ElementType elementType(long number) {
    return Arrays.stream(ElementType.values())
        .filter(type -> of(type).type() == number)
        .findFirst()
        .orElseThrow(
            () ->
                new MillraceException(
                    Fault.UNSUPPORTED, "PrimitiveType " + number + " is not supported"));
  }

  static Numbers of(ElementType type) {
    return switch (type) {
      case PRED -> new Numbers(1, 2);
      case S1 -> new Numbers(30, 30);
      case S2 -> new Numbers(26, 26);
      case S4 -> new Numbers(21, 21);
      case S8 -> new Numbers(2, 15);
      case S16 -> new Numbers(3, 17);
      case S32 -> new Numbers(4, 4);
      case S64 -> new Numbers(5, 5);
      case U1 -> new Numbers(31, 31);
      case U2 -> new Numbers(27, 27);
      case U4 -> new Numbers(22, 22);
      case U8 -> new Numbers(6, 3);
      case U16 -> new Numbers(7, 16);
      case U32 -> new Numbers(8, 6);
      case U64 -> new Numbers(9, 7);
      case F4E2M1FN -> new Numbers(32, 32);
      case F8E3M4 -> new Numbers(29, 29);
      case F8E4M3 -> new Numbers(28, 28);
      case F8E4M3FN -> new Numbers(20, 20);
      case F8E4M3FNUZ -> new Numbers(25, 25);
      case F8E4M3B11FNUZ -> new Numbers(23, 23);
      case F8E5M2 -> new Numbers(19, 19);
      case F8E5M2FNUZ -> new Numbers(24, 24);
      case F8E8M0FNU -> new Numbers(33, 33);
      case F16 -> new Numbers(10, 11);
      case BF16 -> new Numbers(16, 13);
      case F32 -> new Numbers(11, 8);
      case F64 -> new Numbers(12, 9);
      case C64 -> new Numbers(15, 12);
      case C128 -> new Numbers(18, 18);
    };
  }

  /** Whether elements travel as varints. All others travel as their bytes in memory. */
  static boolean isVarint(ElementType type) {
    return type.isInteger() && type.bits() >= Integer.SIZE;
  }
}
