package dev.millrace.runtime;

import dev.millrace.compiler.plan.Recipe;
import dev.millrace.device.DeviceArray;
import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.Holdings;
import dev.millrace.device.Permit;
import dev.millrace.device.SharedDevice;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;
import java.util.function.IntFunction;

/**
 * The arrays that recipes give for one set of weights, or for a program's constants. Each is made
 * when a plan first needs it, serves all plans and all devices that share its memory, and stays
 * until nobody {@link #use}s any of them.
 */
public final class PreparedValues {
  /** The recipes of one plan. Equality is identity, so a run finds their arrays at once. */
  static final class Order {
    final List<Recipe> recipes;

    Order(List<Recipe> recipes) {
      this.recipes = recipes;
    }
  }

  /** What lies in one memory. */
  private record Shelf(
      SharedDevice device, Map<Recipe, DeviceArray> arrays, Map<Order, List<DeviceArray>> orders) {}

  private final Backend backend;
  private final IntFunction<DeviceValue> weights;
  private final boolean areConstants;

  /** Held while arrays are made, which does not hold up runs that have theirs. */
  private final Object making = new Object();

  private final List<Shelf> shelves = new ArrayList<>();
  private final Holdings held = new Holdings();
  private int users;

  private PreparedValues(Backend backend, IntFunction<DeviceValue> weights, boolean areConstants) {
    this.backend = backend;
    this.weights = weights;
    this.areConstants = areConstants;
  }

  /** For weights that {@code weights} loads by number, to any device, for the caller to close. */
  public static PreparedValues ofWeights(Backend backend, IntFunction<DeviceValue> weights) {
    return new PreparedValues(backend, weights, false);
  }

  public static PreparedValues ofConstants(Backend backend) {
    return new PreparedValues(
        backend,
        number -> {
          throw new IllegalStateException("weight " + number + " is not bound");
        },
        true);
  }

  public synchronized Permit use() {
    users++;
    return this::leave;
  }

  /** The arrays of some recipes, for as long as the caller {@link #use}s this. */
  List<DeviceArray> get(Order order, DeviceContext context) {
    if (order.recipes.isEmpty()) {
      return List.of();
    }
    Shelf shelf;
    synchronized (this) {
      shelf = shelf(context.device());
      List<DeviceArray> ready = shelf.orders().get(order);
      if (ready != null) {
        return ready;
      }
    }
    synchronized (making) {
      new RecipeRun(backend, weights, context, shelf.arrays())
          .make(order.recipes, (recipe, array) -> keep(shelf, recipe, array));
      List<DeviceArray> arrays =
          order.recipes.stream().map(shelf.arrays()::get).map(Objects::requireNonNull).toList();
      synchronized (this) {
        shelf.orders().put(order, arrays);
      }
      return arrays;
    }
  }

  private Shelf shelf(SharedDevice device) {
    for (Shelf shelf : shelves) {
      if (shelf.device().memory().isSharedWith(device.memory())) {
        return shelf;
      }
    }
    shelves.add(new Shelf(device, new HashMap<>(), new WeakHashMap<>()));
    return shelves.getLast();
  }

  private synchronized void keep(Shelf shelf, Recipe recipe, DeviceArray array) {
    shelf.arrays().put(recipe, held.add(array.retain()));
    if (areConstants) {
      held.add(array.device().countAsConstants(array.buffer().paddedBytes()));
    }
  }

  private synchronized void leave() {
    if (--users == 0) {
      shelves.clear();
      held.close();
    }
  }
}
