package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Index;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.IntStream;

/**
 * An array seen as a batch of matrices: which of its dimensions make the batch, rows and columns.
 */
record MatrixView(
    List<Long> sizes, List<Integer> batch, List<Integer> rows, List<Integer> columns) {
  /** Where the matrices lie in a buffer, in elements. */
  record View(long offset, List<Long> batchStrides, Gemm.Strides strides) {
    View transposed() {
      return new View(offset, batchStrides, new Gemm.Strides(strides.column(), strides.row()));
    }
  }

  /** Where the elements of an array lie when its dimensions are stored in some order. */
  static Index address(List<Long> sizes, List<Integer> order) {
    return Index.flatten(
        order.stream().map(Index.axes(sizes)::get).toList(),
        order.stream().map(sizes::get).toList());
  }

  /** The dimensions of an array that are in neither list. */
  static List<Integer> others(int rank, List<Integer> first, List<Integer> second) {
    return IntStream.range(0, rank)
        .filter(d -> !first.contains(d) && !second.contains(d))
        .boxed()
        .toList();
  }

  long rowCount() {
    return count(rows);
  }

  long columnCount() {
    return count(columns);
  }

  MatrixView transposed() {
    return new MatrixView(sizes, batch, columns, rows);
  }

  /** The order of dimensions in which a copy is row-major matrices. */
  List<Integer> order() {
    List<Integer> order = new ArrayList<>(batch);
    order.addAll(rows);
    order.addAll(columns);
    return order;
  }

  /** The view of an array whose elements lie at {@code address}, if a GEMM can walk that. */
  Optional<View> view(Index address) {
    OptionalLong row = stride(address, rows);
    OptionalLong column = stride(address, columns);
    if (!address.isAffine()
        || row.isEmpty()
        || column.isEmpty()
        || batch.stream().anyMatch(d -> address.stride(d) < 0)) {
      return Optional.empty();
    }
    // A side of one element can have whatever stride suits the other.
    long rowStride = rowCount() > 1 ? row.getAsLong() : column.getAsLong() > 1 ? 1 : columnCount();
    long columnStride = columnCount() > 1 ? column.getAsLong() : 1;
    if (!(columnStride == 1 && rowStride >= columnCount())
        && !(rowStride == 1 && columnStride >= rowCount())) {
      return Optional.empty();
    }
    return Optional.of(
        new View(
            address.constant(),
            batch.stream().map(address::stride).toList(),
            new Gemm.Strides(rowStride, columnStride)));
  }

  /** The one stride with which some dimensions can be walked as a single one. */
  private OptionalLong stride(Index address, List<Integer> dimensions) {
    List<Integer> moving = dimensions.stream().filter(d -> sizes.get(d) > 1).toList();
    for (int i = 1; i < moving.size(); i++) {
      if (address.stride(moving.get(i - 1))
          != address.stride(moving.get(i)) * sizes.get(moving.get(i))) {
        return OptionalLong.empty();
      }
    }
    return OptionalLong.of(moving.isEmpty() ? 1 : address.stride(moving.getLast()));
  }

  private long count(List<Integer> dimensions) {
    return dimensions.stream().map(sizes::get).reduce(1L, Math::multiplyExact);
  }
}
