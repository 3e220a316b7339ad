package dev.millrace.hlo;

import java.util.Collections;
import java.util.List;
import java.util.Set;

/**
 * Which tile of an array each device of a {@code shard_map} holds.
 *
 * @param dimensions for each dimension of the array, the mesh's axes that split it, major first.
 *     Only those that are manual count.
 * @param manual the axes that the {@code shard_map} maps over
 */
public record Sharding(Mesh mesh, List<List<Integer>> dimensions, List<Integer> manual) {
  /** What to do about a module whose shards cannot be run as they stand. */
  public static final String ADVICE =
      "; have XLA partition the module, with jax.jit(f).lower(*args).compile().as_text()";

  public Sharding {
    manual = Axes.sorted(manual);
    Set<Integer> kept = Set.copyOf(manual);
    dimensions = dimensions.stream().map(d -> d.stream().filter(kept::contains).toList()).toList();
    List<Integer> used = dimensions.stream().flatMap(List::stream).toList();
    Mesh.require(
        Axes.range(mesh.sizes().size()).containsAll(kept) && Set.copyOf(used).size() == used.size(),
        "a sharding must name only axes of its mesh, and each at most once");
  }

  public static Sharding replicated(int rank) {
    return new Sharding(
        new Mesh(List.of(), List.of()), Collections.nCopies(rank, List.of()), List.of());
  }

  /** GSPMD's form: the mesh is the grid of tiles, and any further axes repeat them. */
  public static Sharding tiled(int rank, Mesh tiles) {
    Mesh.require(tiles.sizes().size() >= rank, "a sharding must tile each dimension");
    List<List<Integer>> dimensions = Axes.range(rank).stream().map(List::of).toList();
    return new Sharding(tiles, dimensions, Axes.range(tiles.sizes().size()));
  }

  public int deviceCount() {
    return Mesh.count(mesh.sizes());
  }

  /** The number of tiles along each dimension. */
  public List<Integer> tiles() {
    return dimensions.stream().map(axes -> Mesh.count(Axes.pick(mesh.sizes(), axes))).toList();
  }

  /** The position of a device's tile. */
  public List<Integer> tileOf(int device) {
    return dimensions.stream().map(axes -> mesh.position(device, axes)).toList();
  }

  /** Devices of one team hold a whole array between them. */
  public int teamOf(int device) {
    return mesh.position(device, Axes.except(mesh.sizes().size(), manual));
  }
}
