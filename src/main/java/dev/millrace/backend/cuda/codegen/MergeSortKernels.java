package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.plan.Slot;
import java.util.ArrayList;
import java.util.List;

/** Instantiates {@code sort.cuh}: blocks sort short runs, then each pass merges pairs of runs. */
final class MergeSortKernels {
  private static final int LONGEST_RUN = 2048;
  private static final int MIN_BLOCK_ITEMS = 256;
  private static final int MERGE_THREADS = 256;

  private MergeSortKernels() {}

  static List<Command.Call> of(ModuleSource module, Sort sort, Slot keys, Slot positions) {
    module.include("sort.cuh");
    String rows =
        Code.fill(
            "Rows<$, $, $, $>",
            Expressions.type(sort.keyType()),
            sort.rows(),
            sort.length(),
            sort.keep());
    long count = sort.rows() * sort.length();
    long itemBytes = count * (sort.keyType().isWide() ? 16 : 8);
    int run = ThreadTiling.powerOfTwo(sort.length(), LONGEST_RUN);
    int items = Math.max(run, MIN_BLOCK_ITEMS);
    long blocks = Math.ceilDiv(sort.rows() * Math.ceilDiv(sort.length(), run) * run, items);

    List<Command.Call> calls = new ArrayList<>();
    Slot sorted = run < sort.length() ? module.scratch(itemBytes) : positions;
    int head = ThreadTiling.powerOfTwo(sort.keep(), run);
    KernelSource first =
        call(Code.fill("$::sortRuns<$, $, $>", rows, run, head, items), keys, sorted);
    calls.add(module.launch("sort", first, blocks, items / 2, count * 500.0));
    Slot spare = 2L * run < sort.length() ? module.scratch(itemBytes) : positions;
    for (long width = run; width < sort.length(); width *= 2) {
      Slot merged = 2 * width < sort.length() ? spare : positions;
      KernelSource pass = call(Code.fill("$::mergeRuns<$>", rows, width), sorted, merged);
      long kept = sort.rows() * Math.ceilDiv(sort.length(), width) * Math.min(width, sort.keep());
      calls.add(
          module.launch(
              "merge", pass, Math.ceilDiv(kept, MERGE_THREADS), MERGE_THREADS, kept * 100.0));
      spare = sorted;
      sorted = merged;
    }
    return calls;
  }

  private static KernelSource call(String function, Slot from, Slot to) {
    KernelSource kernel = new KernelSource();
    String source = kernel.parameter(from, !from.overlaps(to)).pointer();
    kernel.code().line("$($, $);", function, source, kernel.parameter(to, false).pointer());
    return kernel;
  }
}
