package dev.millrace.engine;

import dev.millrace.device.SharedDevice;
import dev.millrace.engine.job.SessionPool;
import dev.millrace.engine.store.JobRecord;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** The weights of a version that a job shares. They stay loaded until this is closed. */
final class JobWeights implements AutoCloseable {
  private final WeightBinding binding;
  private final Runnable release;

  /** What sessions must have in common to share their steps. */
  private record Kind(String step, Map<Integer, Integer> weights, String sizes, String device) {}

  private JobWeights(WeightBinding binding) {
    this.binding = binding;
    release = binding.set().source().hold();
  }

  /** While whoever gave the weights still holds them. */
  static Optional<JobWeights> among(Executable executable, ExecutionSpec.Arguments arguments) {
    return WeightBinding.of(executable, arguments).map(JobWeights::new);
  }

  /** The weight that stands for a parameter, if one does. */
  Optional<Value> at(int position, Executable executable) {
    return Optional.ofNullable(binding.numbers().get(position))
        .map(
            it -> new Weight(binding.set(), it, executable.signature().parameters().get(position)));
  }

  JobRecord.SharedVersion record() throws IOException {
    return new JobRecord.SharedVersion(
        binding.set().source().stored(), new TreeMap<>(binding.numbers()));
  }

  /**
   * The pool of a session's kind. A durable job has none, since a shared step rounds in its own way
   * and could not be repeated to the bit.
   */
  Optional<SessionPool> pool(
      ExecutionSpec request, List<SharedDevice> devices, Executions executions) {
    Executable executable = request.executable();
    Optional<FeedLoop> loop = executable.options().feedLoop();
    if (loop.isEmpty()
        || loop.get().bound().size() != binding.numbers().size()
        || !binding.set().source().batching()
        || devices.size() > 1
        || request.durable()
        || request.profile()
        || request.infeed().filter(source -> source.value().isEmpty()).isPresent()) {
      return Optional.empty();
    }
    SharedDevice home =
        executions.platforms().devices(executable.platform()).stream()
            .filter(device -> device.memory().isSharedWith(devices.getFirst().memory()))
            .findFirst()
            .orElseThrow();
    List<Value> weights =
        binding.numbers().keySet().stream()
            .sorted()
            .map(it -> at(it, executable).orElseThrow())
            .toList();
    Kind kind =
        new Kind(
            executable.source().withEndlessLoop().id(),
            binding.numbers(),
            executable.signature().toString() + executable.signature().infeeds(),
            home.id());
    return binding
        .set()
        .pool(
            kind,
            () -> new SharedSteps(executions, executable, weights, binding.set(), home),
            executions);
  }

  @Override
  public void close() {
    release.run();
  }
}
