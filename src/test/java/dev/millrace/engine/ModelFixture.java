package dev.millrace.engine;

import static dev.millrace.engine.Programs.f32s;

import dev.millrace.engine.model.Caller;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.engine.model.ModelStatus;
import dev.millrace.engine.model.Publication;
import dev.millrace.engine.model.VersionStatus;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;

/** Publishes and calls {@link Affine} models of two floats. */
abstract class ModelFixture extends EngineFixture {
  /** A version that answers {@link #call} with three times its weight. */
  Publication affine(String name, double weight) {
    Value value = Value.of(f32s(weight, weight));
    return engine
        .models()
        .publication(name, engine.compile(Affine.program(2, 0)))
        .weights(Map.of(0, value, 1, value));
  }

  float call(String name) {
    try (ModelLease model = engine.models().lease(name)) {
      return call(model);
    }
  }

  float call(String name, int version) {
    try (ModelLease model = engine.models().lease(name, OptionalInt.of(version), Caller.DEFAULT)) {
      return call(model);
    }
  }

  static float call(ModelLease model) {
    return model.run(new float[] {2})[1];
  }

  static ArrayLiteral scalar(double value) {
    return ArrayLiteral.ofDoubles(ArrayShape.of(ElementType.F32), value);
  }

  void serve(String name, int version) {
    engine.models().update(name, OptionalInt.of(version), Optional.empty(), Caller.DEFAULT);
  }

  ModelStatus status(String name) {
    return engine.models().status(name, Caller.DEFAULT);
  }

  List<Integer> versions(String name) {
    return status(name).versions().stream().map(VersionStatus::number).toList();
  }

  long usedBytes() {
    return device(engine.defaultPlatform() + ":0").memory().usedBytes();
  }
}
