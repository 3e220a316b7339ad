package dev.millrace.engine;

import dev.millrace.device.DeviceContext;
import dev.millrace.device.Holdings;
import dev.millrace.engine.model.ModelServices.HeldWeights;
import dev.millrace.engine.model.ModelServices.WeightSource;
import dev.millrace.tensor.Shape;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/** Brings a version's weights into memory, in the form in which its program reads them. */
record WeightLoading(Platforms platforms, Executables executables) {
  /** Where nothing can be prepared, as on the reference platform, the weights are plain buffers. */
  HeldWeights load(Executable executable, Map<Integer, Shape> shapes, WeightSource source) {
    return Holdings.allOrNone(
        held -> {
          SortedMap<Integer, Value> values = new TreeMap<>();
          Executable example = shapes.isEmpty() ? executable : atSomeSizes(executable, shapes);
          if (shapes.isEmpty() || !example.takesPreparedWeights()) {
            shapes.keySet().forEach(number -> values.put(number, held.add(source.load(number))));
            return new HeldWeights(values, held::close);
          }
          WeightSet set =
              held.add(
                  new WeightSet(platforms.backend(executable.platform()).orElseThrow(), source));
          shapes.forEach((number, shape) -> values.put(number, new Weight(set, number, shape)));
          prepare(example, values);
          return new HeldWeights(values, held::close);
        });
  }

  /** Does now what the first run of an executable on some weights, by parameter, would. */
  void prepare(Executable executable, Map<Integer, Value> weights) {
    Map<Integer, Integer> numbers = new HashMap<>();
    WeightSet set = null;
    for (Map.Entry<Integer, Value> entry : weights.entrySet()) {
      if (entry.getValue() instanceof Weight weight) {
        set = weight.set();
        numbers.put(entry.getKey(), weight.number());
      }
    }
    if (set != null && executable.takesPreparedWeights()) {
      prepare(executable, new WeightBinding(set, numbers));
    }
  }

  private void prepare(Executable executable, WeightBinding binding) {
    WeightedPlans.Runners runners = executables.runners(executable, binding);
    try (DeviceContext context = platforms.device(executable.platform()).newContext()) {
      executables.makingRoom(() -> runners.usual().prepare(binding.set().prepared(), context));
    }
  }

  /** What is prepared hardly depends on the sizes, so the program's small example will do. */
  private static Executable atSomeSizes(Executable executable, Map<Integer, Shape> weights) {
    if (!executable.signature().isSymbolic()) {
      return executable;
    }
    List<Shape> example = executable.module().signature().parameters();
    boolean fits =
        example.size() == executable.signature().parameters().size()
            && weights.entrySet().stream()
                .allMatch(it -> example.get(it.getKey()).matches(it.getValue()));
    return fits ? executable.specialize(Map.of()) : executable;
  }
}
