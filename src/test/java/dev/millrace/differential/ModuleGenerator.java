package dev.millrace.differential;

import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;

/**
 * Makes a valid module and its arguments from a seed. Most modules use only a few kinds of step, so
 * that those meet each other often.
 */
public final class ModuleGenerator {
  private record Step(int weight, Function<Graph, List<Value>> action) {}

  private static final List<Step> ANY =
      List.of(
          one(16, ElementwiseSteps::arithmetic),
          one(4, ElementwiseSteps::extremum),
          one(6, ElementwiseSteps::integer),
          one(4, ElementwiseSteps::unary),
          one(1, ElementwiseSteps::rounding),
          one(1, ElementwiseSteps::reducePrecision),
          one(3, ElementwiseSteps::comparison),
          one(4, ElementwiseSteps::select),
          one(4, ElementwiseSteps::convert),
          one(1, ElementwiseSteps::bitcastConvert),
          one(3, ElementwiseSteps::transcendental),
          one(3, ElementwiseSteps::roundedTranscendental),
          one(1, ElementwiseSteps::complex),
          one(4, MovementSteps::broadcast),
          one(1, MovementSteps::iota),
          one(4, MovementSteps::reshape),
          one(4, MovementSteps::transpose),
          one(2, MovementSteps::reverse),
          one(1, MovementSteps::shuffles),
          one(1, MovementSteps::bitcast),
          one(4, MovementSteps::slice),
          one(3, MovementSteps::pad),
          one(3, MovementSteps::concatenate),
          one(2, MovementSteps::dynamicSlice),
          one(3, MovementSteps::dynamicUpdateSlice),
          one(4, IndexingSteps::gather),
          many(4, IndexingSteps::scatter),
          one(2, IndexingSteps::uniqueScatter),
          many(1, ReductionSteps::sortWithNaN),
          many(6, ReductionSteps::reduce),
          one(4, ReductionSteps::centre),
          one(1, ReductionSteps::softmax),
          many(1, ReductionSteps::argmax),
          many(3, ReductionSteps::reduceWindow),
          one(1, ReductionSteps::selectAndScatter),
          many(2, ReductionSteps::sort),
          many(1, ReductionSteps::topK),
          one(6, ContractionSteps::dot),
          one(4, ContractionSteps::convolution),
          many(4, ControlSteps::loop),
          many(2, ControlSteps::conditional),
          many(1, ControlSteps::call),
          many(1, ControlSteps::barrier),
          one(1, ControlSteps::map),
          many(1, ControlSteps::randomBits));

  private static final List<Step> LAYERS =
      List.of(
          one(6, LayerSteps::dense),
          one(1, LayerSteps::gram),
          one(3, LayerSteps::convolution),
          one(3, LayerSteps::bias),
          one(3, LayerSteps::rectify),
          one(2, LayerSteps::pool),
          one(3, ReductionSteps::centre),
          one(3, ElementwiseSteps::arithmetic),
          one(1, ReductionSteps::softmax),
          one(1, MovementSteps::reshape),
          one(1, MovementSteps::transpose));

  private ModuleGenerator() {}

  public static Sample generate(long seed) {
    Dice dice = new Dice(seed);
    Graph g = new Graph(dice, steps(dice));
    g.offer(dice.isNetwork() ? LayerSteps.input(g) : g.fresh(dice.type(), dice.sizes()));
    boolean isLong = dice.mostElements() < 20_000 && dice.chance(0.06);
    g.grow(1 + dice.below(dice.isNetwork() ? 10 : isLong ? 150 : dice.oneOf(4, 12, 24)));
    Set<Instruction> used = new HashSet<>();
    g.pool().forEach(value -> used.addAll(g.ancestors(value)));
    List<Value> outputs = new ArrayList<>(g.pool());
    outputs.removeIf(value -> used.contains(value.instruction()) || isInput(value));
    do {
      outputs.add(dice.chance(0.7) ? g.pool().getLast() : dice.pick(g.pool()));
    } while (dice.chance(0.3));
    List<Value> results = dice.chance(0.8) ? outputs.stream().distinct().toList() : outputs;
    return new Sample(
        new HloModule("seed_" + seed, g.finish(g.tuple(results)), 1, 1), g.arguments());
  }

  private static List<Function<Graph, List<Value>>> steps(Dice dice) {
    double share = dice.isNetwork() ? 0.03 : dice.oneOf(1.0, 0.4, 0.15, 0.08);
    List<Step> chosen = new ArrayList<>(dice.isNetwork() ? LAYERS : List.of(dice.pick(ANY)));
    ANY.stream().filter(_ -> dice.chance(share)).forEach(chosen::add);
    return chosen.stream()
        .flatMap(step -> Collections.nCopies(step.weight(), step.action()).stream())
        .toList();
  }

  private static boolean isInput(Value value) {
    return value.instruction().operands().isEmpty();
  }

  private static Step one(int weight, Function<Graph, Value> action) {
    return many(weight, action.andThen(List::of));
  }

  private static Step many(int weight, Function<Graph, List<Value>> action) {
    return new Step(weight, action);
  }
}
