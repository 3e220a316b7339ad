package dev.millrace.frontend;

import dev.millrace.hlo.Callback;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.Users;
import dev.millrace.hlo.rewrite.Rewriter;

/** Marks the Python callbacks whose arrays nothing reads, so that they do not fail a run. */
final class IgnoredCallbacks {
  private IgnoredCallbacks() {}

  static HloModule mark(HloModule module) {
    if (module.instructions(Opcode.CUSTOM_CALL::equals).noneMatch(Callback::is)) {
      return module;
    }
    return Rewriter.applyKnowing(
        module,
        computation -> {
          Users users = new Users(computation);
          return original ->
              (current, builder) ->
                  Callback.is(original) && !isRead(original, computation, users)
                      ? builder.add(new Callback(current).ignoringResult())
                      : null;
        });
  }

  private static boolean isRead(Instruction value, Computation computation, Users users) {
    return !value.shape().leaves().isEmpty()
        && (value.equals(computation.root())
            || users.of(value).stream()
                .anyMatch(
                    user ->
                        user.opcode() != Opcode.GET_TUPLE_ELEMENT
                            || isRead(user, computation, users)));
  }
}
