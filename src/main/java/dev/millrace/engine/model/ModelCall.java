package dev.millrace.engine.model;

import dev.millrace.engine.Invocation;
import dev.millrace.engine.Job;
import dev.millrace.engine.Result;
import dev.millrace.engine.Value;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/**
 * A call of a model that is being described. It ends in {@link #run} or {@link #submit}, before its
 * lease is closed, and is for one thread.
 */
public final class ModelCall {
  private final ModelLease lease;
  private final List<List<Value>> inputs;
  private final boolean perReplica;
  private final List<Consumer<Invocation>> options = new ArrayList<>();
  private Optional<Duration> timeout = Optional.empty();
  private BooleanSupplier abandoned = () -> false;

  ModelCall(ModelLease lease, List<List<Value>> inputs, boolean perReplica) {
    this.lease = lease;
    this.inputs = inputs;
    this.perReplica = perReplica;
  }

  /** As {@link Invocation#timeout}. */
  public ModelCall timeout(Duration value) {
    timeout = Optional.of(value);
    return this;
  }

  /** As {@link Invocation#cancelWhen}. */
  public ModelCall cancelWhen(BooleanSupplier condition) {
    abandoned = condition;
    return this;
  }

  /**
   * Says anything else but the arguments, as in {@code options(it -> it.repeat(10))}. Such a call
   * runs by itself.
   */
  public ModelCall options(Consumer<Invocation> option) {
    options.add(option);
    return this;
  }

  public Result run() {
    return lease.loaded().run(this);
  }

  /** Starts a job, which keeps its code and weights after the lease is closed. */
  public Job submit() {
    return lease.loaded().submit(this);
  }

  /** Whether it asks for one result on the host and nothing else, so that it could share a run. */
  boolean isPlain() {
    return !perReplica && options.isEmpty();
  }

  String principal() {
    return lease.caller().id();
  }

  /** The same plain call, with what is left of its timeout. */
  ModelCall within(Duration left) {
    return timeout.isEmpty()
        ? this
        : new ModelCall(lease, inputs, perReplica).cancelWhen(abandoned).timeout(left);
  }

  /** Of the first replica. */
  List<Value> inputs() {
    return inputs.getFirst();
  }

  Optional<Duration> timeout() {
    return timeout;
  }

  BooleanSupplier abandoned() {
    return abandoned;
  }

  /** Says all this to an invocation, whose arguments are made from each list of inputs. */
  Invocation applyTo(Invocation invocation, UnaryOperator<List<Value>> toArguments) {
    invocation.owner(principal()).cancelWhen(abandoned);
    timeout.ifPresent(invocation::timeout);
    options.forEach(option -> option.accept(invocation));
    return perReplica
        ? invocation.replicaArguments(inputs.stream().map(toArguments).toList())
        : invocation.arguments(toArguments.apply(inputs()));
  }
}
