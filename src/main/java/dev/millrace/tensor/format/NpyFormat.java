package dev.millrace.tensor.format;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * NumPy's file of one array. NumPy saves the types that it gets from ml_dtypes as anonymous bytes
 * ({@code V2}, {@code V1}), so those take their type from their use.
 */
final class NpyFormat {
  static final byte[] MAGIC = "\u0093NUMPY".getBytes(ISO_8859_1);

  private static final int LONGEST_HEADER = 65_535;
  private static final int HEADER_ALIGNMENT = 64;
  private static final Pattern DESCRIPTION =
      Pattern.compile("['\"]descr['\"]\\s*+:\\s*+(?:\\[|['\"]([<>|=]?)([^'\"]*+)['\"])");
  private static final Pattern FORTRAN_ORDER =
      Pattern.compile("['\"]fortran_order['\"]\\s*+:\\s*+(True|False)");
  private static final Pattern DIMENSIONS =
      Pattern.compile("['\"]shape['\"]\\s*+:\\s*+\\(([\\dL, ]*+)\\)");

  private NpyFormat() {}

  static UncheckedValue read(InputStream in, ReadBudget budget) throws IOException {
    UncheckedValue array = readStart(in, budget);
    RawFormat.checkEnd(in, "npy");
    return array;
  }

  /** Reads one array and leaves what follows it. */
  static UncheckedValue readStart(InputStream in, ReadBudget budget) throws IOException {
    String header = readHeader(in);
    Matcher description = field(DESCRIPTION, "descr", header);
    String code = description.group(2);
    ArrayShape shape = Refusals.checkedShape(type(code), dimensions(header));
    boolean fortranOrder = field(FORTRAN_ORDER, "fortran_order", header).group(1).equals("True");
    ArrayLiteral stored = RawFormat.readUnchecked(in, shape, budget);
    if (description.group(1).equals(">")) {
      CanonicalBytes.reverseByteOrder(stored);
    }
    ArrayLiteral array =
        fortranOrder
            ? CanonicalBytes.toRowMajor(stored, shape.layout().majorToMinor(), budget)
            : stored;
    return switch (code) {
      case "V1" ->
          new UncheckedValue.Shapeless(use -> new UncheckedValue.Complete(anonymousAs(array, use)));
      case "i1", "u1" ->
          new UncheckedValue.Shapeless(use -> new UncheckedValue.Complete(narrowedTo(array, use)));
      default -> new UncheckedValue.Complete(CanonicalBytes.checkCanonical(array));
    };
  }

  /** Reads the header alone. A type of one byte may stand for a narrower one. */
  static ArrayShape readShape(InputStream in) throws IOException {
    String header = readHeader(in);
    String code = field(DESCRIPTION, "descr", header).group(2);
    return Refusals.checkedShape(type(code), dimensions(header));
  }

  static void write(ArrayLiteral array, OutputStream out) throws IOException {
    String dimensions =
        array.shape().dimensions().stream().map(size -> size + ",").collect(Collectors.joining());
    String fields =
        "{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }"
            .formatted(array.type().bytes() == 1 ? "|" : "<", code(array.type()), dimensions);
    int prefix = MAGIC.length + 4;
    String header =
        fields
            + " ".repeat(Math.floorMod(-(prefix + fields.length() + 1), HEADER_ALIGNMENT))
            + "\n";
    out.write(MAGIC);
    out.write(new byte[] {1, 0, (byte) header.length(), (byte) (header.length() >> 8)});
    out.write(header.getBytes(ISO_8859_1));
    RawFormat.write(array, out);
  }

  private static String readHeader(InputStream in) throws IOException {
    if (!Arrays.equals(in.readNBytes(MAGIC.length), MAGIC)) {
      throw Refusals.unreadable("this is not an npy file: write it with numpy.save");
    }
    int version = readHeaderBytes(in, 2)[0];
    if (version < 1 || version > 3) {
      throw Refusals.unreadable("npy version " + version + " is unknown: 1 to 3 are read");
    }
    byte[] size = Arrays.copyOf(readHeaderBytes(in, version == 1 ? 2 : 4), Long.BYTES);
    long length = ByteBuffer.wrap(size).order(ByteOrder.LITTLE_ENDIAN).getLong();
    if (length > LONGEST_HEADER) {
      throw Refusals.unreadable("an npy header of " + length + " bytes describes no plain array");
    }
    return new String(readHeaderBytes(in, (int) length), ISO_8859_1);
  }

  private static byte[] readHeaderBytes(InputStream in, int count) throws IOException {
    byte[] bytes = in.readNBytes(count);
    if (bytes.length < count) {
      throw Refusals.unreadable("the npy file ends within its header");
    }
    return bytes;
  }

  private static Matcher field(Pattern pattern, String name, String header) {
    Matcher matcher = pattern.matcher(header);
    if (!matcher.find()) {
      throw Refusals.unreadable("the npy header has no readable '" + name + "'");
    }
    return matcher;
  }

  private static List<Long> dimensions(String header) {
    List<Long> dimensions = new ArrayList<>();
    for (String size : field(DIMENSIONS, "shape", header).group(1).split(",", -1)) {
      try {
        if (!size.isBlank()) {
          dimensions.add(Long.parseLong(size.replace("L", "").strip()));
        }
      } catch (NumberFormatException e) {
        throw Refusals.unreadable("the npy header has the dimension " + Refusals.quote(size));
      }
    }
    return dimensions;
  }

  private static ElementType type(@Nullable String code) {
    return switch (code) {
      case null -> throw unsupported("structured arrays are");
      case "O", "O8" -> throw unsupported("pickled object arrays are");
      case "V1" -> ElementType.U8;
      case "f1" -> ElementType.F8E5M2;
      default ->
          Arrays.stream(ElementType.values())
              .filter(type -> type.bits() >= Byte.SIZE || type == ElementType.PRED)
              .filter(type -> code(type).equals(code))
              .findFirst()
              .orElseThrow(() -> unsupported("the dtype " + Refusals.quote(code) + " is"));
    };
  }

  private static MillraceException unsupported(String subject) {
    return new MillraceException(
        Fault.UNSUPPORTED, subject + " refused: save a plain array of numbers");
  }

  private static String code(ElementType type) {
    char letter =
        switch (type.kind()) {
          case PREDICATE -> 'b';
          case SIGNED -> 'i';
          case UNSIGNED -> 'u';
          case FLOAT -> type.bytes() == 1 || type == ElementType.BF16 ? 'V' : 'f';
          case COMPLEX -> 'c';
        };
    return letter + String.valueOf(type.bytes());
  }

  private static ArrayLiteral anonymousAs(ArrayLiteral bytes, @Nullable Shape use) {
    if (use instanceof ArrayShape array
        && array.type().bytes() == 1
        && array.type() != ElementType.PRED
        && (array.type().isFloat() || array.type().bits() < Byte.SIZE)) {
      // A copy, because the same bytes may be tried as another type.
      ArrayLiteral typed = ArrayLiteral.allocate(bytes.shape().withType(array.type()));
      typed.data().copyFrom(bytes.data());
      return CanonicalBytes.extendSigns(typed);
    }
    throw Refusals.invalid(
        use == null
            ? "the dtype V1 does not say which type it is: give a shape, as in shape=f8e4m3fn[2,3]"
            : "expected " + use + ", got an array of the dtype V1");
  }

  /** NumPy itself has no integers narrower than a byte. */
  private static ArrayLiteral narrowedTo(ArrayLiteral bytes, @Nullable Shape use) {
    if (use instanceof ArrayShape array
        && array.type().kind() == bytes.type().kind()
        && array.type().bits() < Byte.SIZE) {
      return CanonicalBytes.checkCanonical(
          new ArrayLiteral(bytes.shape().withType(array.type()), bytes.data()));
    }
    return bytes;
  }
}
