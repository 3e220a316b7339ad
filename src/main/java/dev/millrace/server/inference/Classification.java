package dev.millrace.server.inference;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.format.ReadBudget;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import tools.jackson.core.JsonGenerator;

/** The highest scores along an output's last dimension, each as the text {@code SCORE:INDEX}. */
record Classification(String name, List<Long> shape, List<String> classes) implements OutputTensor {

  static Classification of(String name, ArrayLiteral scores, long wanted, ReadBudget budget) {
    List<Long> shape = new ArrayList<>(scores.shape().dimensions());
    long width = shape.isEmpty() ? 1 : shape.removeLast();
    long count = Math.min(wanted, width);
    shape.add(count);
    Comparator<Long> rank = byScore(scores).thenComparing(Comparator.reverseOrder());
    List<String> classes = new ArrayList<>();
    for (long row = 0; row < scores.positions(); row += width) {
      PriorityQueue<Long> best = new PriorityQueue<>(rank);
      for (long i = row; i < row + width; i++) {
        best.add(i);
        if (best.size() > count) {
          best.remove();
        } else {
          budget.chargeValue();
        }
      }
      best.stream()
          .sorted(rank.reversed())
          .forEach(i -> classes.add(score(scores, i) + ":" + i % width));
    }
    return new Classification(name, shape, classes);
  }

  @Override
  public String datatype() {
    return "BYTES";
  }

  /** Each text follows its length. */
  @Override
  public MemorySegment bytes() {
    int size = classes.stream().mapToInt(text -> Integer.BYTES + text.length()).sum();
    ByteBuffer bytes = ByteBuffer.allocate(size).order(LITTLE_ENDIAN);
    classes.forEach(text -> bytes.putInt(text.length()).put(text.getBytes(US_ASCII)));
    return MemorySegment.ofBuffer(bytes.flip());
  }

  @Override
  public void writeData(JsonGenerator json) {
    json.writeArray(classes.toArray(String[]::new), 0, classes.size());
  }

  /** A NaN is the highest, as it is for {@code argmax}. */
  private static Comparator<Long> byScore(ArrayLiteral scores) {
    if (scores.type().isFloat()) {
      return Comparator.comparingDouble(scores::getDouble);
    }
    long flip = scores.type().isSigned() ? 0 : Long.MIN_VALUE;
    return Comparator.comparingLong(i -> scores.getLong(i) ^ flip);
  }

  private static String score(ArrayLiteral scores, long i) {
    ElementType type = scores.type();
    if (type.isFloat()) {
      double score = scores.getDouble(i);
      return type == ElementType.F64 ? Double.toString(score) : Float.toString((float) score);
    }
    long score = scores.getLong(i);
    return type.isSigned() ? Long.toString(score) : Long.toUnsignedString(score);
  }
}
