package dev.millrace.hlo.analysis;

import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Who reads each instruction of a computation. */
public final class Users {
  private final Map<Instruction, List<Instruction>> users = new HashMap<>();

  public Users(Computation computation) {
    for (Instruction user : computation.instructions()) {
      for (Instruction operand : user.operands()) {
        users.computeIfAbsent(operand, _ -> new ArrayList<>(2)).add(user);
      }
    }
  }

  /** A user appears once for each time that it names the instruction. */
  public List<Instruction> of(Instruction instruction) {
    return users.getOrDefault(instruction, List.of());
  }
}
