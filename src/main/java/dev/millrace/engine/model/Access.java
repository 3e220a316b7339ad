package dev.millrace.engine.model;

import dev.millrace.engine.store.ModelRecord;
import dev.millrace.tensor.format.Refusals;
import java.util.List;
import java.util.Optional;

/**
 * Who may do what with a model.
 *
 * @param owner empty for a name from a store of format 1, which is anyone's until someone changes
 *     it
 * @param callers who may call it besides
 */
record Access(Optional<Caller> owner, List<String> callers) {
  private static final int MAX_CALLERS = 10_000;

  /** For what the operator has put in a folder. */
  static final Access PUBLIC =
      new Access(Optional.of(Caller.DEFAULT), List.of(ModelRecord.EVERYONE));

  static Access ownedBy(Caller owner) {
    return new Access(Optional.of(owner), List.of());
  }

  boolean isOwner(Caller caller) {
    return owner.map(caller::equals).orElse(true);
  }

  boolean mayCall(Caller caller) {
    return isOwner(caller) || !callersSeenBy(caller).isEmpty();
  }

  /** Only the owner learns who else may call. */
  List<String> callersSeenBy(Caller caller) {
    return isOwner(caller)
        ? callers
        : callers.stream()
            .filter(entry -> entry.equals(ModelRecord.EVERYONE) || caller.answersTo(entry))
            .toList();
  }

  /** After a change by {@code caller}, who owns the model from then on if nobody did. */
  Access changedBy(Caller caller, Optional<List<String>> newCallers) {
    return new Access(Optional.of(caller), newCallers.map(Access::checked).orElse(callers));
  }

  private static List<String> checked(List<String> callers) {
    if (callers.size() > MAX_CALLERS) {
      throw Refusals.invalid("callers may list " + MAX_CALLERS + " principals, or be [\"*\"]");
    }
    if (callers.stream().map(Refusals::checkName).anyMatch(String::isBlank)) {
      throw Refusals.invalid("callers has an empty name; to let in the owner alone, give []");
    }
    return callers.stream().map(String::strip).distinct().toList();
  }
}
