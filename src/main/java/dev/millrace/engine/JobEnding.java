package dev.millrace.engine;

import dev.millrace.engine.JobStatus.State;
import dev.millrace.engine.store.JobRecord;
import dev.millrace.engine.store.JobRecord.WithValues;
import dev.millrace.engine.store.JobRecords;
import dev.millrace.hlo.HloException;
import dev.millrace.runtime.step.ReplicaCheckpoint;
import dev.millrace.status.Profile;
import dev.millrace.status.Progress;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** The status of a job that has ended, as a record of its file and back. */
final class JobEnding {
  private record Report(
      List<Double> executeMillis,
      List<List<Difference>> differences,
      List<Finding> findings,
      Optional<Profile> profile) {}

  private JobEnding() {}

  static WithValues record(JobStatus status, Collection<ReplicaCheckpoint> state) {
    Optional<HloException> at =
        status.problem().filter(HloException.class::isInstance).map(HloException.class::cast);
    Result result =
        status
            .result()
            .orElse(new Result(List.of(), List.of(), List.of(), List.of(), Optional.empty()));
    List<Literal> values = valuesOf(result);
    return new JobRecord.Ended(
            status.problem().map(it -> it.fault().code()),
            status.problem().map(MillraceException::getMessage).orElse(""),
            at.map(HloException::line).orElse(0),
            at.map(HloException::column).orElse(0),
            status.replicas().stream().map(Progress::infeedSteps).toList(),
            status.replicas().stream().map(Progress::outfeedSteps).toList(),
            JobRecords.JSON.valueToTree(
                new Report(
                    result.executeMillis(),
                    result.differences(),
                    result.findings(),
                    result.profile())))
        .with(values.equals(valuesOf(state)) ? List.of() : values);
  }

  static JobStatus status(
      JobRecord.Ended ended,
      List<Literal> values,
      List<String> devices,
      Collection<ReplicaCheckpoint> state) {
    List<Progress> replicas =
        IntStream.range(0, devices.size())
            .mapToObj(
                i ->
                    new Progress(
                        devices.get(i),
                        ended.infeedSteps().get(i),
                        ended.outfeedSteps().get(i),
                        Optional.empty()))
            .toList();
    if (ended.fault().isPresent()) {
      Fault fault =
          Arrays.stream(Fault.values())
              .filter(it -> it.code().equals(ended.fault().get()))
              .findFirst()
              .orElse(Fault.UNAVAILABLE);
      return JobStatus.failed(
          replicas, new HloException(fault, ended.message(), ended.line(), ended.column()));
    }
    Report report = JobRecords.JSON.treeToValue(ended.report(), Report.class);
    Result result =
        new Result(
            (values.isEmpty() ? valuesOf(state) : values).stream().map(Value::of).toList(),
            report.executeMillis(),
            report.differences(),
            report.findings(),
            report.profile());
    return new JobStatus(State.SUCCEEDED, replicas, Optional.of(result), Optional.empty());
  }

  /** Results that were left in buffers are gone if their owner has deleted those. */
  private static List<Literal> valuesOf(Result result) {
    try {
      return result.literals();
    } catch (MillraceException e) {
      if (e.fault() != Fault.NOT_FOUND) {
        throw e;
      }
      return List.of();
    }
  }

  private static List<Literal> valuesOf(Collection<ReplicaCheckpoint> state) {
    return state.stream().map(ReplicaCheckpoint::state).toList();
  }
}
