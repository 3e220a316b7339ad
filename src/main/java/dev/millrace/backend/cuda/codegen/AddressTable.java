package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.plan.Slot;
import java.util.ArrayList;
import java.util.List;

/**
 * Hands a kernel more addresses than its parameters can hold: small kernels write them to a table
 * in the workspace first. Unlike a copy from the host, that can be replayed in a graph.
 */
final class AddressTable {
  /** Before CUDA 12.1, in the driver or in NVRTC, a kernel's parameters end at 4,096 bytes. */
  static final int MAX_PARAMETERS = 4096 / Long.BYTES;

  private AddressTable() {}

  /** The calls that do what {@code call} means; itself, unless it has too many slots. */
  static List<Command.Call> within(ModuleSource module, Command.Call call) {
    List<Slot> slots = call.slots();
    if (!(call instanceof Command.Launch launch) || slots.size() <= MAX_PARAMETERS) {
      return List.of(call);
    }
    Slot table = module.scratch((long) slots.size() * Long.BYTES);
    List<Command.Call> calls = new ArrayList<>();
    for (int first = 0; first < slots.size(); first += MAX_PARAMETERS - 1) {
      List<Slot> part = slots.subList(first, Math.min(slots.size(), first + MAX_PARAMETERS - 1));
      long offset = table.offset() + (long) first * Long.BYTES;
      Slot rows = new Slot(table.allocation(), offset, (long) part.size() * Long.BYTES);
      calls.add(fill(module, rows, part));
    }
    calls.add(
        new Command.Launch(
            launch.function(), launch.blocks(), launch.threads(), List.of(table), launch.work()));
    return calls;
  }

  private static Command.Launch fill(ModuleSource module, Slot rows, List<Slot> slots) {
    KernelSource kernel = new KernelSource();
    String table = kernel.parameter(rows, false).pointer();
    kernel.code().line("if (threadIdx.x != 0) return;");
    for (int n = 0; n < slots.size(); n++) {
      String address = kernel.parameter(slots.get(n), false).pointer();
      kernel.code().line("at<u64>($, $) = (u64)$;", table, n, address);
    }
    return module.launch("addresses", kernel, 1, Team.WARP, 0);
  }
}
