package dev.millrace.engine;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The arguments of an execution that are weights of one version, which its plan does not take.
 *
 * @param numbers for each such parameter, which of the set's weights it is
 */
record WeightBinding(WeightSet set, Map<Integer, Integer> numbers) {
  /** Any other weight among the arguments is read and copied, like a value on the host. */
  static Optional<WeightBinding> of(Executable executable, ExecutionSpec.Arguments arguments) {
    List<List<Value>> lists =
        switch (arguments) {
          case ExecutionSpec.Shared shared -> List.of(shared.values());
          case ExecutionSpec.PerReplica each -> each.values();
          case ExecutionSpec.Random _ -> List.of();
        };
    int count = executable.signature().parameters().size();
    if (lists.isEmpty()
        || !executable.takesPreparedWeights()
        || lists.stream().anyMatch(values -> values.size() != count)) {
      return Optional.empty();
    }
    WeightSet set = null;
    Map<Integer, Integer> numbers = new HashMap<>();
    for (int position = 0; position < count; position++) {
      if (lists.getFirst().get(position) instanceof Weight weight
          && (set == null
              ? weight.set().platform().equals(executable.platform())
              : weight.set().equals(set))
          && isInAll(lists, position, weight)) {
        set = weight.set();
        numbers.put(position, weight.number());
      }
    }
    return set == null ? Optional.empty() : Optional.of(new WeightBinding(set, numbers));
  }

  private static boolean isInAll(List<List<Value>> lists, int position, Weight weight) {
    return lists.size() == 1
        || lists.stream().allMatch(values -> values.get(position).equals(weight));
  }
}
