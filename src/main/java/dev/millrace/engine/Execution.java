package dev.millrace.engine;

import dev.millrace.runtime.CallbackLog;
import dev.millrace.runtime.ReplicaSet;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One request, from the moment that it holds its memory until it has given it back. */
final class Execution implements AutoCloseable {
  private final ExecutionSpec request;
  private final ReplicaSet replicas;
  private final Diagnosis diagnosis;
  private final Buffers buffers;
  private final Executions executions;
  private volatile @Nullable Future<?> alarm;
  private boolean closed;
  private boolean succeeded;
  private double deviceMillis;

  Execution(
      ExecutionSpec request,
      ReplicaSet replicas,
      Diagnosis diagnosis,
      Buffers buffers,
      Executions executions) {
    this.request = request;
    this.replicas = replicas;
    this.diagnosis = diagnosis;
    this.buffers = buffers;
    this.executions = executions;
  }

  ReplicaSet replicas() {
    return replicas;
  }

  boolean succeeded() {
    return succeeded;
  }

  void setAlarm(Future<?> value) {
    alarm = value;
  }

  void stop(MillraceException cause) {
    replicas.stop(cause);
  }

  synchronized void stopIfAbandoned() {
    if (!closed && request.abandoned().getAsBoolean()) {
      stop(
          new MillraceException(
              Fault.CANCELLED, "the program was stopped because its caller has gone"));
    }
  }

  Result complete() {
    List<Double> millis = replicas.run();
    deviceMillis = millis.stream().mapToDouble(Double::doubleValue).sum();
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
    List<CallbackLog> callbacks = replicas.callbacks();
    for (int replica = 0; replica < callbacks.size(); replica++) {
      findings.addAll(Finding.ofCallbacks(callbacks.get(replica), replica));
    }
    List<Value> values =
        request.keepOnDevice()
            ? replicas.results().stream().map(it -> buffers.keep(it, request.owner())).toList()
            : literals.stream().map(Value::of).toList();
    succeeded = true;
    return new Result(values, millis, differences, List.copyOf(findings), replicas.profile());
  }

  @Override
  public void close() {
    synchronized (this) {
      closed = true;
    }
    Future<?> pending = alarm;
    if (pending != null) {
      pending.cancel(false);
    }
    try {
      replicas.close();
    } finally {
      executions.closed(this, succeeded, deviceMillis);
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
