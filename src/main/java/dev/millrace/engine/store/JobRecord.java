package dev.millrace.engine.store;

import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import dev.millrace.tensor.Literal;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import tools.jackson.databind.JsonNode;

/** What a job's file is a list of. The names are the format: add to them, and change none. */
@JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "record")
@JsonSubTypes({
  @JsonSubTypes.Type(value = JobRecord.Submitted.class, name = "submitted"),
  @JsonSubTypes.Type(value = JobRecord.Recipe.class, name = "recipe"),
  @JsonSubTypes.Type(value = JobRecord.Given.class, name = "arguments"),
  @JsonSubTypes.Type(value = JobRecord.State.class, name = "state"),
  @JsonSubTypes.Type(value = JobRecord.Fed.class, name = "fed"),
  @JsonSubTypes.Type(value = JobRecord.Closed.class, name = "closed"),
  @JsonSubTypes.Type(value = JobRecord.Outfed.class, name = "outfed"),
  @JsonSubTypes.Type(value = JobRecord.Running.class, name = "running"),
  @JsonSubTypes.Type(value = JobRecord.Ended.class, name = "ended")
})
public sealed interface JobRecord {
  /** A record and the values that follow it. */
  record WithValues(JobRecord record, List<Literal> values) {}

  default WithValues with(List<? extends Literal> values) {
    return new WithValues(this, List.copyOf(values));
  }

  default WithValues alone() {
    return with(List.of());
  }

  /**
   * Comes first, and says all that a job shows even if it cannot go on.
   *
   * @param millis since 1970
   * @param infeeds the shapes that its infeed takes
   * @param obstacle why it has no state; empty if it has
   */
  record Submitted(
      String id,
      String owner,
      long millis,
      String executable,
      String platform,
      List<String> devices,
      List<String> infeeds,
      boolean durable,
      String obstacle,
      Map<String, String> labels)
      implements JobRecord {}

  /**
   * How to run it. Its value, if it has one, is what the engine feeds it.
   *
   * @param program the digest of its compile options and its program
   * @param model the version whose weights it shares
   * @param parameters their shapes, which settle any symbolic sizes
   * @param generatedSteps present if the engine makes its infeed
   * @param endsAtMillis when its time is up
   */
  record Recipe(
      String program,
      Optional<SharedVersion> model,
      long seed,
      List<String> parameters,
      OptionalLong generatedSteps,
      boolean keepOnDevice,
      long endsAtMillis)
      implements JobRecord {
    Set<String> digests() {
      Set<String> digests = new HashSet<>(List.of(program));
      model.ifPresent(it -> digests.addAll(it.version().digests()));
      return digests;
    }
  }

  /**
   * A version as it was, which its model may since have dropped.
   *
   * @param weights for each of the job's parameters that is a weight, the version's parameter
   */
  record SharedVersion(VersionRecord version, Map<Integer, Integer> weights) {}

  /** Its values are one replica's arguments, without shared weights and a feed loop's state. */
  record Given(int replica) implements JobRecord {}

  /**
   * Its value is one replica's state after so many steps.
   *
   * @param random the generator's position and its 128-bit counter, low word first; or empty
   */
  record State(int replica, long step, long infeedSteps, long outfeedSteps, List<Long> random)
      implements JobRecord {}

  /**
   * Its values were fed, one after another.
   *
   * @param steps for each replica that got them, the step of the first
   */
  record Fed(Map<Integer, Long> steps) implements JobRecord {}

  /** The infeed was closed. */
  record Closed() implements JobRecord {}

  /**
   * Its values are the last of the outfeed before {@code next}.
   *
   * @param first the index before which all is released
   * @param delivered where a poll without an index goes on
   * @param counts how many values each replica has given
   * @param replicas which gave each value
   * @param steps the step of each value
   */
  record Outfed(
      long first,
      long delivered,
      long next,
      Map<Integer, Long> counts,
      List<Integer> replicas,
      List<Long> steps)
      implements JobRecord {}

  /** The job has gone on from here, and has written nothing down. */
  record Running() implements JobRecord {}

  /**
   * Its values are the results. A job that has succeeded and has none gave its state.
   *
   * @param fault absent if it has succeeded
   * @param report timings, findings and the like
   */
  record Ended(
      Optional<String> fault,
      String message,
      int line,
      int column,
      List<Long> infeedSteps,
      List<Long> outfeedSteps,
      JsonNode report)
      implements JobRecord {}
}
