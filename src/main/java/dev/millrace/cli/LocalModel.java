package dev.millrace.cli;

import dev.millrace.engine.Engine;
import dev.millrace.engine.EngineBuilder;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.status.VersionStatistics;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;

/** A model from files, in an engine of its own. */
record LocalModel(Engine engine, ModelLease model) implements BenchTarget {
  static LocalModel load(EngineBuilder settings, Path program, List<Path> weights) {
    Engine engine = settings.build();
    try {
      return new LocalModel(engine, engine.models().load(program, weights));
    } catch (RuntimeException e) {
      engine.close();
      throw e;
    }
  }

  @Override
  public SequencedMap<String, Shape> inputs() {
    SequencedMap<String, Shape> shapes = new LinkedHashMap<>();
    model.inputs().forEach(input -> shapes.put(input.name(), input.shape()));
    return shapes;
  }

  @Override
  public Runnable call(SequencedMap<String, Literal> inputs) {
    Literal[] values = inputs.values().toArray(Literal[]::new);
    return () -> model.run(values);
  }

  @Override
  public Totals totals() {
    VersionStatistics statistics = model.usage().statistics();
    return new Totals(statistics.succeeded().count(), statistics.executions());
  }

  @Override
  public void close() {
    model.close();
    engine.close();
  }

  @Override
  public String toString() {
    return model.name() + " on " + model.executable().platform() + " in this process";
  }
}
