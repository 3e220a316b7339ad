package dev.millrace.runtime.lapack;

import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** One matrix of a batch: its share of each operand and result. */
record BatchItem(
    List<ArrayLiteral> operands, List<ArrayLiteral> results, int batchRank, long number) {
  ArrayLiteral operand(int index) {
    return share(operands.get(index));
  }

  ArrayLiteral result(int index) {
    return share(results.get(index));
  }

  /** A result that no routine writes may have any shape. */
  boolean hasResult(int index) {
    List<Long> sizes = results.get(index).shape().dimensions();
    List<Long> batch = operands.getFirst().shape().dimensions().subList(0, batchRank);
    return sizes.size() >= batchRank && sizes.subList(0, batchRank).equals(batch);
  }

  ArrayShape resultShape(int index) {
    return hasResult(index) ? result(index).shape() : ArrayShape.of(results.get(index).type());
  }

  boolean isFinite() {
    return operands.stream().map(this::share).allMatch(BatchItem::isFinite);
  }

  private static boolean isFinite(ArrayLiteral array) {
    MemorySegment data = array.data();
    ElementType type = array.type().componentType();
    boolean finite = true;
    for (int i = 0, count = (int) array.positions(); type.isFloat() && i < count; i++) {
      finite &=
          type == ElementType.F32
              ? Float.isFinite(data.getAtIndex(JAVA_FLOAT_UNALIGNED, i))
              : Double.isFinite(data.getAtIndex(JAVA_DOUBLE_UNALIGNED, i));
    }
    return finite;
  }

  private ArrayLiteral share(ArrayLiteral array) {
    List<Long> sizes = array.shape().dimensions();
    ArrayShape shape = ArrayShape.of(array.type(), sizes.subList(batchRank, sizes.size()));
    return new ArrayLiteral(
        shape, array.data().asSlice(number * shape.byteSize(), shape.byteSize()));
  }
}
