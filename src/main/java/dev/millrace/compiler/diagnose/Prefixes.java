package dev.millrace.compiler.diagnose;

import dev.millrace.compiler.pass.Passes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The programs that stop partway through a module, for finding a fault by bisection. Each gives
 * just the values that are still needed at that point, so most of it fuses as the whole does. Calls
 * are inlined; a loop or a conditional is one instruction.
 *
 * <pre>
 * a = f(x); b = g(a); c = h(a, b)      through b:   a = f(x); b = g(a); tuple(a, b)
 * </pre>
 */
public final class Prefixes {
  private final HloModule module;
  private final List<Instruction> instructions;
  private final Map<Instruction, Integer> lastUse = new HashMap<>();

  /** Takes a verified module. */
  public Prefixes(HloModule original) {
    module = Passes.flatten(original);
    instructions = module.entry().instructions();
    lastUse.put(module.entry().root(), size());
    for (int position = size() - 1; position >= 0; position--) {
      Instruction user = instructions.get(position);
      int until = isFree(user) ? lastUse.getOrDefault(user, position) : position;
      user.operands().forEach(operand -> lastUse.merge(operand, until, Math::max));
    }
  }

  public int size() {
    return instructions.size();
  }

  public Instruction instruction(int position) {
    return instructions.get(position);
  }

  /** The program that ends after the given position. It takes the original's arguments. */
  public HloModule through(int last) {
    Draft draft = new Draft();
    List<Instruction> live = new ArrayList<>();
    for (int position = 0; position < size(); position++) {
      Instruction instruction = instructions.get(position);
      if (position <= last || instruction.opcode() == Opcode.PARAMETER) {
        draft.add(instruction);
      }
      if (position <= last && !isFree(instruction) && lastUse.getOrDefault(instruction, 0) > last) {
        live.add(instruction);
      }
    }
    Instruction root = new Builder(draft, instructions.get(last)).tuple(live);
    Computation prefix = draft.finish(module.entry().name(), root);
    return module.withEntry(prefix);
  }

  /** What computes nothing is not given out: a broadcast may be far larger than any memory. */
  private static boolean isFree(Instruction instruction) {
    return switch (instruction.opcode()) {
      case PARAMETER, CONSTANT, IOTA, BROADCAST, TUPLE -> true;
      default -> false;
    };
  }
}
