package dev.millrace.backend.cpu.sort;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.backend.cpu.CpuPath;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SortKernelsTest {
  private static final long SEED = Long.getLong("seed", 1);
  private static final int PATTERNS = 6;

  private final SplittableRandom random = new SplittableRandom(SEED);

  @Test
  void sortsShortRowsOfEveryLength() {
    for (int length = 1; length <= 70; length++) {
      check(length, length);
      check(length, random.nextInt(1, length + 1));
      check(length, Math.max(1, length / 9));
    }
  }

  @ParameterizedTest
  @CsvSource({
    "130, 130",
    "257, 257",
    "513, 3",
    "1000, 1000",
    "8192, 8192",
    "2047, 1",
    "2048, 256",
    "5000, 4999",
    "32769, 32769",
    "70001, 70001",
    "70001, 9000",
    "140000, 40000",
    "270001, 7"
  })
  void sortsLongRows(int length, int keep) {
    check(length, keep);
  }

  /** The rows take turns with the patterns of keys, and do not fill a whole number of vectors. */
  private void check(int length, int keep) {
    int rows = length <= NetworkCode.MAX_KEYS ? 19 : PATTERNS;
    for (ElementType type : List.of(ElementType.S32, ElementType.S64)) {
      long[] keys =
          LongStream.range(0, (long) rows * length)
              .map(i -> type.wrap(key(type, (int) (i / length % PATTERNS), i % length)))
              .toArray();
      Sort sort = new Sort(Element.partType(type), rows, length, keep);
      ArrayLiteral input = ArrayLiteral.ofLongs(ArrayShape.of(type, rows, length), keys);
      for (CpuPath path : CpuPath.all()) {
        ArrayLiteral positions = ArrayLiteral.allocate(ArrayShape.of(ElementType.S32, rows, keep));
        path.run(sort, List.of(input, positions));
        long[] all = positions.toLongs();
        for (int row = 0; row < rows; row++) {
          long[] rowKeys = Arrays.copyOfRange(keys, row * length, (row + 1) * length);
          assertThat(isStartOfOrder(Arrays.copyOfRange(all, row * keep, (row + 1) * keep), rowKeys))
              .as("row %d of %s on %s, seed %d", row, sort, path, SEED)
              .isTrue();
        }
      }
    }
  }

  /** The positions rise, and no other comes before the last of them. */
  private static boolean isStartOfOrder(long[] positions, long[] keys) {
    long last = positions[positions.length - 1];
    return IntStream.range(1, positions.length)
            .allMatch(i -> precedes(keys, positions[i - 1], positions[i]))
        && LongStream.range(0, keys.length).filter(p -> precedes(keys, p, last)).count()
            == positions.length - 1;
  }

  private static boolean precedes(long[] keys, long first, long second) {
    int order = Long.compare(keys[(int) first], keys[(int) second]);
    return order < 0 || (order == 0 && first < second);
  }

  private long key(ElementType type, int pattern, long position) {
    return switch (pattern) {
      case 0 -> random.nextLong();
      case 1 -> random.nextInt(-3, 3);
      case 2 -> -position;
      case 3 -> 42;
      case 4 -> (1L << (type.bits() - 1)) + random.nextInt(-2, 2);
      default -> (random.nextLong(-4, 4) << (type.bits() - 4)) + random.nextInt(1000);
    };
  }
}
