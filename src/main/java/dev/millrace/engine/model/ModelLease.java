package dev.millrace.engine.model;

import dev.millrace.engine.Executable;
import dev.millrace.engine.FeedLoop;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Value;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.Refusals;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * One version of a model, for one caller. Until this is closed the version stays loaded, whatever
 * happens to its model. A request takes one lease and uses it throughout. Any number of threads may
 * call through it.
 */
public final class ModelLease implements AutoCloseable {
  private final String name;
  private final Version version;
  private final LoadedVersion loaded;
  private final Caller caller;
  private final boolean owned;
  private final AtomicBoolean closed = new AtomicBoolean();

  /** Takes over one use of the version. */
  ModelLease(String name, Version version, LoadedVersion loaded, Caller caller, boolean owned) {
    this.name = name;
    this.version = version;
    this.loaded = loaded;
    this.caller = caller;
    this.owned = owned;
  }

  public String name() {
    return name;
  }

  public int version() {
    return version.number();
  }

  /** What a call gives, in order. */
  public List<ModelInput> inputs() {
    return loaded.inputs();
  }

  public Shape result() {
    return executable().signature().result();
  }

  /**
   * Its program. Show a caller more than the id and the signature only after {@link #checkOwned}.
   */
  public Executable executable() {
    return loaded.executable();
  }

  /** Whether the caller may look into the version, and not only call it. */
  public boolean isOwned() {
    return owned;
  }

  /** Refuses all but the owner to do something, such as "read its text". */
  public void checkOwned(String action) {
    if (!owned) {
      throw Model.ownersOnly(name, action);
    }
  }

  /** The parameters that are not inputs. */
  public Set<Integer> weightPositions() {
    return loaded.weights().keySet();
  }

  /** The weights by parameter, for the owner, until this is closed. */
  public Map<Integer, Value> weights() {
    checkOwned("use its weights elsewhere");
    return Map.copyOf(loaded().weights());
  }

  /** What this version has done. */
  public Usage usage() {
    return version.usage();
  }

  /** Starts to describe a call, with one value for each of the {@link #inputs}. */
  public ModelCall call(List<? extends Value> inputs) {
    return new ModelCall(this, List.of(List.copyOf(inputs)), false);
  }

  /** The same with a list of inputs for each replica. */
  public ModelCall callReplicas(List<? extends List<? extends Value>> inputs) {
    return new ModelCall(this, inputs.stream().<List<Value>>map(List::copyOf).toList(), true);
  }

  /**
   * Another lease, on the version as the step of a {@linkplain FeedLoop feed loop}. Its weights are
   * neither state nor fed, so its inputs are the state, and each call that is submitted is a
   * session that shares them.
   *
   * @param steps a count, or {@link Invocation#ENDLESS}
   */
  public ModelLease inLoop(int state, long steps) {
    if (executable().options().feedLoop().isPresent()) {
      throw Refusals.invalid(this + " is a feed loop already");
    }
    LoadedVersion view = loaded().inLoop(state, steps);
    version.use();
    return new ModelLease(name, version, view, caller, owned);
  }

  public Literal run(Literal... inputs) {
    return call(Arrays.stream(inputs).map(Value::of).toList()).run().literal();
  }

  /**
   * Calls a model whose inputs are arrays of floats and which gives one array. All are flat and
   * row-major. Inputs of a narrower float type are rounded to it.
   */
  public float[] run(float[]... inputs) {
    if (inputs.length != inputs().size() || result().leaves().size() != 1) {
      throw Refusals.invalid(
          "%s takes %d inputs and gives %s, but this call has %d and needs one array"
              .formatted(this, inputs().size(), result(), inputs.length));
    }
    Literal[] literals = new Literal[inputs.length];
    for (int i = 0; i < inputs.length; i++) {
      literals[i] = literal(inputs().get(i), inputs[i]);
    }
    return run(literals).leaves().getFirst().toFloats();
  }

  @Override
  public void close() {
    if (closed.compareAndSet(false, true)) {
      version.release();
    }
  }

  @Override
  public String toString() {
    return "version " + version() + " of '" + name + "'";
  }

  boolean isClosed() {
    return closed.get();
  }

  Caller caller() {
    return caller;
  }

  LoadedVersion loaded() {
    if (closed.get()) {
      throw new MillraceException(Fault.WRONG_STATE, "the lease on " + this + " is closed");
    }
    return loaded;
  }

  VersionSource source() {
    return version.source();
  }

  private static Literal literal(ModelInput input, float[] values) {
    if (!(input.shape() instanceof ArrayShape shape && shape.type().isFloat())) {
      throw Refusals.invalid(
          "input %s is %s, not an array of floats: give literals"
              .formatted(input.name(), input.shape()));
    }
    return Refusals.at("input " + input.name(), () -> ArrayLiteral.ofFloats(shape, values));
  }
}
