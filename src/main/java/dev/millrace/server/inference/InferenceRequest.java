package dev.millrace.server.inference;

import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelCall;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.server.inference.ModelTensors.Slot;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.UncheckedValue;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;

/**
 * A request to infer, as a transport tells it part by part. Each part is checked against the model
 * before its data is read.
 */
public final class InferenceRequest {
  /** The data of one input, wherever the transport has it. */
  public interface Content {
    Literal read(ArrayShape shape) throws IOException;
  }

  private final ModelLease model;
  private final ModelTensors tensors;
  private final ReadBudget budget;
  private final SortedMap<Integer, Value> inputs = new TreeMap<>();

  /** With how many classes each is wanted, or 0 for its values. */
  private final Map<Slot, Long> outputs = new LinkedHashMap<>();

  private String id = "";
  private Optional<Duration> timeout = Optional.empty();
  private BooleanSupplier abandoned = () -> false;

  InferenceRequest(ModelLease model, ReadBudget budget) {
    this.model = model;
    this.tensors = new ModelTensors(model);
    this.budget = budget;
  }

  public void id(String value) {
    id = Refusals.checkName(value);
  }

  public void parameters(InferenceParameters parameters) {
    parameters
        .count("timeout")
        .filter(micros -> micros > 0)
        .ifPresent(micros -> timeout(Duration.of(micros, ChronoUnit.MICROS)));
  }

  /** Of several, the shortest holds. */
  public void timeout(Duration time) {
    timeout = timeout.filter(other -> other.compareTo(time) < 0).or(() -> Optional.of(time));
  }

  public void cancelWhen(BooleanSupplier condition) {
    abandoned = condition;
  }

  public void input(String name, String datatype, List<Long> dimensions, Content content)
      throws IOException {
    try {
      Slot slot = tensors.input(name);
      if (inputs.containsKey(slot.position())) {
        throw Refusals.invalid("it is given twice");
      }
      // Many clients cannot express a scalar, and send one element in its place.
      boolean scalar = slot.shape().rank() == 0 && dimensions.equals(List.of(1L));
      Datatypes.of(slot.shape().type());
      ArrayShape stated =
          Refusals.checkedShape(Datatypes.parse(datatype), scalar ? List.of() : dimensions);
      UncheckedValue.checkShape(stated, slot.shape());
      inputs.put(slot.position(), Value.of(content.read(stated)));
    } catch (MillraceException e) {
      throw Refusals.at("input " + Refusals.quote(name), e);
    }
  }

  /** Takes bytes as the model's only input. Their number settles a size that is open. */
  public void onlyInput(InputStream bytes) throws IOException {
    List<Slot> all = List.copyOf(tensors.inputs());
    if (all.size() != 1
        || Collections.frequency(all.getFirst().dimensions(), ArrayShape.SYMBOLIC) > 1) {
      throw Refusals.invalid(
          "a raw binary request needs a model with one input that has at most one open size, but"
              + " this one takes "
              + all.stream().map(slot -> slot.name() + ": " + slot.shape()).toList());
    }
    ArrayShape shape = all.getFirst().shape();
    Literal input = LiteralFormat.RAW.read(bytes, shape, budget).toLiteral(shape);
    inputs.put(all.getFirst().position(), Value.of(input));
  }

  /** Asks for an output. A request that asks for none gets all. */
  public void output(String name, InferenceParameters parameters) {
    try {
      if (outputs.put(tensors.output(name), parameters.count("classification").orElse(0L))
          != null) {
        throw Refusals.invalid("it is asked for twice");
      }
    } catch (MillraceException e) {
      throw Refusals.at("output " + Refusals.quote(name), e);
    }
  }

  /** Checks that the request is whole, and that the protocol can carry its answer. */
  ModelCall toCall() {
    if (inputs.size() < tensors.inputs().size()) {
      List<Slot> missing =
          tensors.inputs().stream().filter(slot -> !inputs.containsKey(slot.position())).toList();
      throw Refusals.invalid("the inputs " + ModelTensors.names(missing) + " are missing");
    }
    if (outputs.isEmpty()) {
      tensors.outputs().forEach(slot -> outputs.put(slot, 0L));
    }
    outputs.keySet().forEach(Slot::datatype);
    ModelCall call = model.call(List.copyOf(inputs.values())).cancelWhen(abandoned);
    timeout.ifPresent(call::timeout);
    return call;
  }

  InferenceResponse answer(Literal result) {
    // They stay in memory for as long as the client takes to read them.
    budget.charge(result.shape());
    List<ArrayLiteral> arrays = result.leaves();
    List<OutputTensor> answer = new ArrayList<>();
    outputs.forEach(
        (slot, classes) -> {
          ArrayLiteral array = arrays.get(slot.position());
          answer.add(
              classes == 0
                  ? new OutputTensor.Numbers(slot.name(), array)
                  : Classification.of(slot.name(), array, classes, budget));
        });
    return new InferenceResponse(model.name(), String.valueOf(model.version()), id, answer);
  }
}
