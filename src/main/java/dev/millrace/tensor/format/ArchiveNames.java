package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * How the names in an archive give positions. The order of its entries never does, because writers
 * sort them as they please.
 */
public final class ArchiveNames {
  private static final Pattern NUMBERED = Pattern.compile("(?:arr_|arg_?)?(\\d{1,9})");

  private ArchiveNames() {}

  /** The name under which an array is written; {@code numpy.savez} uses the same. */
  public static String of(int position) {
    return "arr_" + position;
  }

  /** The position that a name such as {@code arr_2}, {@code arg2} or {@code 2} stands for. */
  public static OptionalInt position(String name) {
    Matcher matcher = NUMBERED.matcher(name);
    return matcher.matches()
        ? OptionalInt.of(Integer.parseInt(matcher.group(1)))
        : OptionalInt.empty();
  }

  /** Takes an archive's arrays as the leaves of one value. */
  public static UncheckedValue nest(UncheckedValue.Archive archive, @Nullable Shape shape) {
    List<UncheckedValue> leaves = inOrder(archive);
    if (shape == null) {
      return leaves.size() == 1 ? leaves.getFirst() : new UncheckedValue.Tuple(leaves);
    }
    if (shape.leaves().size() != leaves.size()) {
      throw Refusals.invalid(
          "%s takes %d arrays, but the file holds %d"
              .formatted(shape, shape.leaves().size(), leaves.size()));
    }
    return nest(shape, leaves.iterator());
  }

  private static UncheckedValue nest(Shape shape, Iterator<UncheckedValue> leaves) {
    return switch (shape) {
      case ArrayShape _ -> leaves.next();
      case TokenShape _ -> new UncheckedValue.Complete(TokenLiteral.INSTANCE);
      case TupleShape tuple -> {
        List<UncheckedValue> elements = new ArrayList<>();
        tuple.elements().forEach(element -> elements.add(nest(element, leaves)));
        yield new UncheckedValue.Tuple(elements);
      }
    };
  }

  private static List<UncheckedValue> inOrder(UncheckedValue.Archive archive) {
    int count = archive.entries().size();
    if (count == 1) {
      return List.copyOf(archive.entries().values());
    }
    UncheckedValue[] leaves = new UncheckedValue[count];
    for (Map.Entry<String, UncheckedValue> entry : archive.entries().entrySet()) {
      int position = position(entry.getKey()).orElse(count);
      if (position >= count || leaves[position] != null) {
        throw Refusals.invalid(
            "the place of array %s is unknown: name the arrays arr_0 to arr_%d"
                .formatted(Refusals.quote(entry.getKey()), count - 1));
      }
      leaves[position] = entry.getValue();
    }
    return List.of(leaves);
  }
}
