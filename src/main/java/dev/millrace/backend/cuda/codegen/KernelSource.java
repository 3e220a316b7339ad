package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.plan.Slot;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** One {@code __global__} function while it is being written, and the slots to call it with. */
final class KernelSource {
  /** Each is a few tens of milliseconds on a large GPU. */
  private static final double MAX_UNCHECKED_WORK = 2e11;

  private static final long MAX_UNCHECKED_STEPS = 1 << 16;

  static final int STEPS_BETWEEN_CHECKS = 1024;

  private final Code code = new Code();
  private final List<String> parameters = new ArrayList<>();
  private final List<Slot> slots = new ArrayList<>();
  private long exchangeBytes;

  Code code() {
    return code;
  }

  List<Slot> slots() {
    return List.copyOf(slots);
  }

  /** Adds a parameter for each slot. Those that no written one overlaps are promised constant. */
  List<KernelOperand> parameters(List<Slot> operands, Set<Integer> written) {
    List<Slot> changing =
        written.stream().filter(n -> n < operands.size()).map(operands::get).toList();
    return operands.stream()
        .map(slot -> parameter(slot, changing.stream().noneMatch(slot::overlaps)))
        .toList();
  }

  KernelOperand parameter(Slot slot, boolean constant) {
    String name = "p" + slots.size();
    slots.add(slot);
    parameters.add((constant ? "const char* __restrict__ " : "char* ") + name);
    return new KernelOperand(name, KernelOperand.alignmentAt(slot.offset()));
  }

  /** Whether a kernel must watch for a cancel, given its work and the steps of one thread. */
  static boolean mayRunLong(double work, long steps) {
    return work > MAX_UNCHECKED_WORK || steps > MAX_UNCHECKED_STEPS;
  }

  /** An expression that holds until the run is cancelled. */
  String goesOn() {
    Slot flag = new Slot(Command.CANCEL_FLAG, 0, Integer.BYTES);
    if (!slots.contains(flag)) {
      parameter(flag, false);
    }
    return Code.fill("!*(volatile int*)&at<int>(p$, 0)", slots.indexOf(flag));
  }

  /** Asks for shared memory, named {@code exchange}, that is free again after each barrier. */
  void needExchange(long bytes) {
    exchangeBytes = Math.max(exchangeBytes, bytes);
  }

  /** All of the function after its name. Too many parameters come in an {@link AddressTable}. */
  String definition() {
    boolean direct = parameters.size() <= AddressTable.MAX_PARAMETERS;
    StringBuilder fromTable = new StringBuilder();
    for (int n = 0; !direct && n < parameters.size(); n++) {
      fromTable.append(Code.fill("  $ = (char*)at<u64>(table, $);\n", parameters.get(n), n));
    }
    return Code.fill(
        "($) {\n$$$}\n",
        direct ? parameters : List.of("const char* __restrict__ table"),
        fromTable,
        exchangeBytes == 0 ? "" : "  SHARED char exchange[" + exchangeBytes + "];\n",
        code);
  }
}
