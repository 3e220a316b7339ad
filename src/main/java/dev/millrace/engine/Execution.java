package dev.millrace.engine;

import dev.millrace.runtime.CallbackLog;
import dev.millrace.runtime.ReplicaSet;
import dev.millrace.runtime.step.Boundaries;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** One request, from the moment that it holds its memory until it has given it back. */
final class Execution implements AutoCloseable {
  private final ExecutionSpec request;
  private final ReplicaSet replicas;
  private final Diagnosis diagnosis;
  private final Buffers buffers;
  private final Executions executions;
  private final Optional<Boundaries> boundaries;
  private boolean closed;
  private double deviceMillis;

  Execution(
      ExecutionSpec request,
      ReplicaSet replicas,
      Optional<Boundaries> boundaries,
      Diagnosis diagnosis,
      Buffers buffers,
      Executions executions) {
    this.request = request;
    this.replicas = replicas;
    this.boundaries = boundaries;
    this.diagnosis = diagnosis;
    this.buffers = buffers;
    this.executions = executions;
  }

  ReplicaSet replicas() {
    return replicas;
  }

  static MillraceException abandonment() {
    return new MillraceException(
        Fault.CANCELLED, "the program was stopped because its caller has gone");
  }

  /** Present if it is a run of a job that has a loop. */
  Optional<Boundaries> boundaries() {
    return boundaries;
  }

  double deviceMillis() {
    return deviceMillis;
  }

  void stop(MillraceException cause) {
    replicas.stop(cause);
  }

  synchronized void stopIfAbandoned() {
    if (!closed && request.abandoned().getAsBoolean()) {
      stop(abandonment());
    }
  }

  /** Empty if the run has been left at a boundary. */
  Optional<Result> runToEnd() {
    List<Double> millis = replicas.run();
    deviceMillis = millis.stream().mapToDouble(Double::doubleValue).sum();
    return boundaries.filter(Boundaries::wasLeft).isPresent()
        ? Optional.empty()
        : Optional.of(result(millis));
  }

  /** The Python callbacks that were reached. */
  List<Finding> callbacks() {
    List<Finding> findings = new ArrayList<>();
    List<CallbackLog> callbacks = replicas.callbacks();
    for (int replica = 0; replica < callbacks.size(); replica++) {
      findings.addAll(Finding.ofCallbacks(callbacks.get(replica), replica));
    }
    return findings;
  }

  private Result result(List<Double> millis) {
    List<Literal> literals =
        request.keepOnDevice() && !request.compare() ? List.of() : replicas.downloadResults();
    List<List<Difference>> differences = List.of();
    List<Finding> findings =
        new ArrayList<>(request.findNonFinite() ? diagnosis.nonFinite() : List.of());
    if (request.compare()) {
      List<Literal> expected = diagnosis.onReference(request.executable().module());
      differences = compare(literals, expected);
      diagnosis.divergence(literals, expected).ifPresent(findings::add);
    }
    findings.addAll(callbacks());
    List<Value> values =
        request.keepOnDevice()
            ? replicas.results().stream().map(it -> buffers.keep(it, request.owner())).toList()
            : literals.stream().map(Value::of).toList();
    return new Result(values, millis, differences, List.copyOf(findings), replicas.profile());
  }

  @Override
  public void close() {
    synchronized (this) {
      closed = true;
    }
    try {
      replicas.close();
    } finally {
      executions.closed(this);
    }
  }

  private static List<List<Difference>> compare(List<Literal> actual, List<Literal> expected) {
    return IntStream.range(0, actual.size())
        .mapToObj(i -> differences(actual.get(i).leaves(), expected.get(i).leaves()))
        .toList();
  }

  private static List<Difference> differences(List<ArrayLiteral> got, List<ArrayLiteral> want) {
    return IntStream.range(0, got.size())
        .mapToObj(i -> Difference.between(got.get(i), want.get(i)))
        .toList();
  }
}
