package dev.millrace.frontend.jax;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.SymbolicSize;
import dev.millrace.tensor.format.Refusals;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** JAX's {@code AbstractValue}s, as the shapes that its module has for them. */
final class AbstractValues {
  private static final int SHAPE = 1;
  private static final int DTYPE = 2;
  private static final int FIRST_KEY_TYPE = 27;
  private static final int WORK_PER_CHARACTER = 32;
  private static final Pattern NUMBER = Pattern.compile("\\d{1,18}");

  /** The words of a random key: Threefry's, and those of the two kinds of RBG. */
  private static final List<Long> KEY_WORDS = List.of(2L, 4L, 4L);

  private AbstractValues() {}

  static Shape shapeOf(FlatTable value) {
    List<Long> sizes = new ArrayList<>();
    Map<Integer, SymbolicSize> symbols = new HashMap<>();
    for (String size : value.strings(SHAPE)) {
      boolean isNumber = NUMBER.matcher(size).matches();
      if (!isNumber) {
        value.spend((long) size.length() * WORK_PER_CHARACTER);
        symbols.put(sizes.size(), SymbolicSize.parse(size));
      }
      sizes.add(isNumber ? Long.parseLong(size) : 1);
    }
    int code = value.byteField(DTYPE);
    ElementType type = type(code);
    if (code >= FIRST_KEY_TYPE) {
      sizes.add(KEY_WORDS.get(code - FIRST_KEY_TYPE));
    }
    ArrayShape shape = Refusals.checkedShape(type, sizes);
    return shape.withSymbolicSizes(symbols);
  }

  private static ElementType type(int code) {
    return switch (code) {
      // 22 is float0, the type of an integer's gradient.
      case 0, 22 -> ElementType.PRED;
      case 1 -> ElementType.S8;
      case 2 -> ElementType.S16;
      case 3 -> ElementType.S32;
      case 4 -> ElementType.S64;
      case 5 -> ElementType.U8;
      case 6 -> ElementType.U16;
      case 7, 27, 28, 29 -> ElementType.U32;
      case 8 -> ElementType.U64;
      case 9 -> ElementType.F16;
      case 10 -> ElementType.F32;
      case 11 -> ElementType.F64;
      case 12 -> ElementType.C64;
      case 13 -> ElementType.C128;
      case 14 -> ElementType.BF16;
      case 15 -> ElementType.S4;
      case 16 -> ElementType.U4;
      case 17 -> ElementType.F8E4M3B11FNUZ;
      case 18 -> ElementType.F8E4M3FN;
      case 19 -> ElementType.F8E4M3FNUZ;
      case 20 -> ElementType.F8E5M2;
      case 21 -> ElementType.F8E5M2FNUZ;
      case 23 -> ElementType.F8E4M3;
      case 24 -> ElementType.F8E3M4;
      case 25 -> ElementType.F8E8M0FNU;
      case 26 -> ElementType.F4E2M1FN;
      default ->
          throw new MillraceException(
              Fault.UNSUPPORTED, "not supported: the dtype that jax.export numbers " + code);
    };
  }
}
