package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.plan.Slot;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Brings a matrix product to the forms that cuBLAS takes: one strided batch, or a table. */
final class CublasForms {
  private static final int TABLE_THREADS = 128;
  private static final long SMALL_SCRATCH_BYTES = 4 << 20;
  private static final long LARGE_SCRATCH_BYTES = 32 << 20;
  private static final List<ToLongFunction<Gemm.Batch>> STRIDES =
      List.of(Gemm.Batch::aStride, Gemm.Batch::bStride, Gemm.Batch::cStride);

  private CublasForms() {}

  /** What cuBLAS may use for partial sums. Without it, it would allocate inside a graph. */
  static Slot scratch(ModuleSource module, long outputBytes) {
    return module.scratch(
        outputBytes > SMALL_SCRATCH_BYTES / 4 ? LARGE_SCRATCH_BYTES : SMALL_SCRATCH_BYTES);
  }

  static List<Command.Call> of(ModuleSource module, Gemm gemm, List<Slot> slots, Slot scratch) {
    LongStream.of(gemm.m(), gemm.n(), gemm.k(), gemm.batchCount())
        .forEach(size -> IntLimits.narrow(size, "a side of a matrix product"));
    List.of(gemm.a(), gemm.b(), gemm.c())
        .forEach(s -> IntLimits.narrow(Math.max(s.row(), s.column()), "a row of a matrix"));
    List<Gemm.Batch> batches = merged(gemm.batches());
    if (batches.size() > 1 && isAligned(gemm, batches, slots)) {
      return throughTable(module, gemm, batches, slots, scratch);
    }
    batches.sort(Comparator.comparingLong(Gemm.Batch::size));
    Gemm inner = withBatches(gemm, batches.isEmpty() ? List.of() : List.of(batches.removeLast()));
    List<Command.Call> calls = new ArrayList<>();
    for (long point = 0; point < gemm.batchCount() / inner.batchCount(); point++) {
      List<Index> at = Index.of(point).unflatten(sizes(batches));
      List<Slot> parts =
          IntStream.range(0, 3)
              .mapToObj(n -> from(slots.get(n), offset(gemm, batches, at, n).constant()))
              .toList();
      calls.add(
          new Command.Product(inner, parts.get(0), parts.get(1), parts.get(2), scratch, false));
    }
    return calls;
  }

  /** The rest of a slot. */
  static Slot from(Slot slot, long offset) {
    return new Slot(slot.allocation(), slot.offset() + offset, slot.bytes() - offset);
  }

  private static List<Command.Call> throughTable(
      ModuleSource module, Gemm gemm, List<Gemm.Batch> batches, List<Slot> slots, Slot scratch) {
    long count = gemm.batchCount();
    KernelSource kernel = new KernelSource();
    Code code = kernel.code();
    Indices indices = new Indices(true);
    List<Long> sizes = sizes(batches);
    code.line("const u32 p = blockIdx.x * $ + threadIdx.x;", TABLE_THREADS);
    code.line("if (p >= $) return;", count);
    indices.declareAxes(code, "p", IntStream.range(0, sizes.size()).boxed().toList(), sizes, 1);
    List<Slot> tables = new ArrayList<>();
    for (int n = 0; n < 3; n++) {
      tables.add(module.scratch(count * Long.BYTES));
      code.line(
          "at<const char*>($, p) = $ + ($);",
          kernel.parameter(tables.get(n), false).pointer(),
          kernel.parameter(slots.get(n), true).pointer(),
          indices.of(offset(gemm, batches, Index.axes(sizes), n), -1));
    }
    Gemm flat = withBatches(gemm, List.of(new Gemm.Batch(count, 0, 0, 0)));
    return List.of(
        module.launch("matrices", kernel, Math.ceilDiv(count, TABLE_THREADS), TABLE_THREADS, 0),
        new Command.Product(flat, tables.get(0), tables.get(1), tables.get(2), scratch, true));
  }

  /** The byte offset of one matrix of an operand. */
  private static Index offset(Gemm gemm, List<Gemm.Batch> batches, List<Index> at, int operand) {
    Index offset = Index.ZERO;
    for (int d = 0; d < batches.size(); d++) {
      offset = offset.plus(at.get(d).times(STRIDES.get(operand).applyAsLong(batches.get(d))));
    }
    return offset.times(elementBytes(gemm, operand));
  }

  /** cuBLAS cannot see the addresses in a table, and assumes that they suit its widest loads. */
  private static boolean isAligned(Gemm gemm, List<Gemm.Batch> batches, List<Slot> slots) {
    long bits = 0;
    for (int n = 0; n < 3; n++) {
      bits |= slots.get(n).offset();
      for (Gemm.Batch batch : batches) {
        bits |= STRIDES.get(n).applyAsLong(batch) * elementBytes(gemm, n);
      }
    }
    return bits % KernelOperand.WIDEST_ACCESS == 0;
  }

  private static List<Gemm.Batch> merged(List<Gemm.Batch> batches) {
    List<Gemm.Batch> merged = new ArrayList<>();
    for (Gemm.Batch inner : batches) {
      if (inner.size() > 1) {
        long size = inner.size();
        if (!merged.isEmpty() && continues(merged.getLast(), inner)) {
          size *= merged.removeLast().size();
        }
        merged.add(new Gemm.Batch(size, inner.aStride(), inner.bStride(), inner.cStride()));
      }
    }
    return merged;
  }

  private static boolean continues(Gemm.Batch outer, Gemm.Batch inner) {
    return STRIDES.stream()
        .allMatch(stride -> stride.applyAsLong(outer) == stride.applyAsLong(inner) * inner.size());
  }

  private static int elementBytes(Gemm gemm, int operand) {
    return (operand == 2 ? gemm.outputType() : gemm.inputType()).bytes();
  }

  private static List<Long> sizes(List<Gemm.Batch> batches) {
    return batches.stream().map(Gemm.Batch::size).toList();
  }

  private static Gemm withBatches(Gemm gemm, List<Gemm.Batch> batches) {
    return gemm.over(batches, gemm.m());
  }
}
