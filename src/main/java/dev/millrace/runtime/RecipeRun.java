package dev.millrace.runtime;

import dev.millrace.compiler.plan.KernelOrigin;
import dev.millrace.compiler.plan.Recipe;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.compiler.plan.Step;
import dev.millrace.device.Arguments;
import dev.millrace.device.CancelFlag;
import dev.millrace.device.DeviceArray;
import dev.millrace.device.DeviceBuffer;
import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.Holdings;
import dev.millrace.device.Kernel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.IntFunction;

/**
 * Makes the arrays of some recipes, one kernel at a time. A weight is loaded just before its first
 * use and freed after its last, so the weights are never in memory twice.
 */
final class RecipeRun {
  /** Weights up to this size are kept anyway: the plan for another size may read them directly. */
  private static final long SMALL_BYTES = 32 << 10;

  private final Backend backend;
  private final IntFunction<DeviceValue> weights;
  private final DeviceContext context;
  private final Map<Recipe, DeviceArray> kept;

  /** What is to be made, each after its ingredients, and how many kernels have yet to read it. */
  private final Map<Recipe, Integer> readers = new LinkedHashMap<>();

  private final Map<Recipe, DeviceArray> made = new HashMap<>();
  private final Map<Step.Launch, Integer> launches = new LinkedHashMap<>();

  RecipeRun(
      Backend backend,
      IntFunction<DeviceValue> weights,
      DeviceContext context,
      Map<Recipe, DeviceArray> kept) {
    this.backend = backend;
    this.weights = weights;
    this.context = context;
    this.kept = kept;
  }

  /** Hands each array that is not yet kept to {@code keep}, which takes a reference of its own. */
  void make(List<Recipe> wanted, BiConsumer<Recipe, DeviceArray> keep) {
    wanted.forEach(this::add);
    Set<Recipe> toKeep = new LinkedHashSet<>(wanted);
    try (Holdings held = new Holdings()) {
      held.add(() -> made.values().forEach(DeviceArray::close));
      BiConsumer<Recipe.Computed, List<DeviceBuffer>> launcher = launcher(held);
      for (Recipe recipe : List.copyOf(readers.keySet())) {
        switch (recipe) {
          case Recipe.Weight weight -> load(weight);
          case Recipe.Embedded constant ->
              made.put(recipe, context.upload(constant.value()).leaves().getFirst());
          case Recipe.Computed computed -> compute(computed, launcher);
        }
        if (toKeep.contains(recipe)
            || (recipe instanceof Recipe.Weight && recipe.shape().byteSize() <= SMALL_BYTES)) {
          keep.accept(recipe, array(recipe));
        }
        freeIfRead(recipe, 0);
      }
    }
  }

  private void add(Recipe recipe) {
    if (kept.containsKey(recipe) || readers.containsKey(recipe)) {
      return;
    }
    if (recipe instanceof Recipe.Computed computed) {
      for (Recipe.Ingredient operand : computed.operands()) {
        if (operand instanceof Recipe.Read read) {
          add(read.recipe());
          readers.computeIfPresent(read.recipe(), (_, count) -> count + 1);
        }
      }
      launches.putIfAbsent(launch(computed), launches.size());
    }
    readers.put(recipe, 0);
  }

  /** Generates the code of all the kernels, which lasts until {@code held} is closed. */
  private BiConsumer<Recipe.Computed, List<DeviceBuffer>> launcher(Holdings held) {
    if (launches.isEmpty()) {
      return (_, _) -> {};
    }
    GeneratedCode code =
        held.add(
            backend.compile(
                launches.keySet().stream().map(it -> new Region(List.of(it))).toList()));
    List<Kernel> kernels = code.load(context.device().device());
    DeviceBuffer workspace = held.add(context.device().device().allocate(code.workspaceBytes()));
    CancelFlag never = held.add(context.device().device().newCancelFlag());
    return (recipe, buffers) -> {
      Kernel kernel = kernels.get(Objects.requireNonNull(launches.get(launch(recipe))));
      context.compute().launch(kernel, new Arguments(buffers, workspace, never));
      context.compute().synchronize();
    };
  }

  /** Takes all arrays of the parameter that are needed, so that a tuple is loaded once. */
  private void load(Recipe.Weight weight) {
    if (made.containsKey(weight)) {
      return;
    }
    try (DeviceValue whole = weights.apply(weight.number())) {
      for (int leaf = 0; leaf < whole.leaves().size(); leaf++) {
        DeviceArray array = whole.leaves().get(leaf);
        Recipe part = new Recipe.Weight(weight.number(), leaf, array.shape().withoutLayout());
        if (readers.containsKey(part)) {
          boolean isAtHand =
              array.device().platform().equals(context.device().platform())
                  && array.device().memory().isSharedWith(context.device().memory());
          made.put(part, isAtHand ? array.retain() : context.fetch(array));
        }
      }
    }
  }

  private void compute(
      Recipe.Computed recipe, BiConsumer<Recipe.Computed, List<DeviceBuffer>> launcher) {
    try (Holdings written = new Holdings()) {
      List<DeviceArray> operands = new ArrayList<>();
      for (Recipe.Ingredient operand : recipe.operands()) {
        operands.add(
            operand instanceof Recipe.Read read
                ? array(read.recipe())
                : written.add(context.device().allocate(operand.shape())).leaves().getFirst());
      }
      launcher.accept(recipe, operands.stream().map(DeviceArray::buffer).toList());
      made.put(recipe, operands.get(recipe.result()).retain());
    }
    for (Recipe.Ingredient operand : recipe.operands()) {
      if (operand instanceof Recipe.Read read) {
        freeIfRead(read.recipe(), 1);
      }
    }
  }

  private void freeIfRead(Recipe recipe, int newReads) {
    Integer left = readers.computeIfPresent(recipe, (_, count) -> count - newReads);
    if (left != null && left == 0) {
      Objects.requireNonNull(made.remove(recipe)).close();
    }
  }

  private DeviceArray array(Recipe recipe) {
    return Objects.requireNonNull(made.getOrDefault(recipe, kept.get(recipe)));
  }

  /** Each operand is an allocation of its own, so equal kernels share their code. */
  private static Step.Launch launch(Recipe.Computed recipe) {
    List<Slot> slots = new ArrayList<>();
    for (Recipe.Ingredient operand : recipe.operands()) {
      long offset = operand instanceof Recipe.Read read ? read.offset() : 0;
      slots.add(new Slot(slots.size(), offset, operand.shape().byteSize() - offset));
    }
    return new Step.Launch(recipe.operation(), List.copyOf(slots), KernelOrigin.NONE);
  }
}
