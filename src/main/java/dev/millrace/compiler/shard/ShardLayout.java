package dev.millrace.compiler.shard;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Which tile of an array each device of a {@code shard_map} holds, read from Shardy's annotations
 * or from GSPMD's.
 *
 * @param tiles the number of tiles along each dimension
 * @param places for each device, the position of its tile. If there is one entry, all hold that.
 * @param teams for each device, its position along the mesh's other axes. Devices with the same one
 *     hold a whole array between them. GSPMD's layouts do not say, and have none.
 */
record ShardLayout(List<Integer> tiles, List<List<Integer>> places, List<List<Integer>> teams) {
  static final int MAX_DEVICES = 4096;

  private static final Pattern SHARDY =
      Pattern.compile("<(?:@([\\w.$]++)|mesh(<[^>]*+>)), \\[([^\\]]*+)\\]");
  private static final Pattern MESH_AXIS = Pattern.compile("\"([^\"]*+)\"=(\\d{1,4})\\b");
  private static final Pattern BRACES = Pattern.compile("\\{([^{}]*+)\\}");
  private static final Pattern QUOTED = Pattern.compile("\"([^\"]*+)\"");
  private static final Pattern MANUAL_AXES = Pattern.compile("manual_axes\\{([^{}]*+)\\}");
  private static final Pattern GSPMD =
      Pattern.compile(
          "devices=\\[([\\d,]++)\\](?:<=\\[([\\d,]++)\\](?:T\\(([\\d,]++)\\))?|([\\d,]++))");

  /** One layout for each operand of a call that {@link CustomCallTarget#bordersShards}. */
  static List<ShardLayout> of(Instruction border) {
    Attributes.CustomCall call = border.attributes(Attributes.CustomCall.class);
    boolean enters = CustomCallTarget.of(border) == CustomCallTarget.TO_SHARDS;
    List<ShardLayout> layouts = new ArrayList<>();
    if (call.target().startsWith("xla.sdy.")) {
      String text = annotation(border, "frontend_attributes=").replace("\\", "");
      Matcher manual = MANUAL_AXES.matcher(text);
      Set<String> axes = manual.find() ? Set.copyOf(all(QUOTED, manual.group(1))) : Set.of();
      int start = text.indexOf(enters ? "in_shardings=" : "out_shardings=");
      Matcher value = SHARDY.matcher(start < 0 ? "" : text.substring(start));
      while (layouts.size() < border.operands().size() && value.find()) {
        String mesh = value.group(1) == null ? value.group(2) : mesh(border, value.group(1));
        layouts.add(fromShardy(border, mesh, all(BRACES, value.group(3)), axes));
      }
    } else if (border.operands().size() == 1) {
      Instruction whole = enters ? border.operand(0) : border;
      layouts.add(
          fromGspmd(border, annotation(whole, "sharding="), border.operand(0).arrayShape().rank()));
    }
    check(border, layouts.size() == border.operands().size());
    for (int i = 0; i < layouts.size(); i++) {
      ArrayShape operand = border.operand(i).arrayShape();
      ArrayShape result = border.shape().leaves().get(i);
      check(border, layouts.get(i).cuts(enters ? operand : result, enters ? result : operand));
    }
    return layouts;
  }

  List<Integer> placeOf(int device) {
    return places.get(places.size() == 1 ? 0 : device);
  }

  List<Integer> teamOf(int device) {
    return teams.size() <= 1 ? List.of() : teams.get(device);
  }

  private boolean cuts(ArrayShape whole, ArrayShape part) {
    return whole.type() == part.type()
        && whole.rank() == tiles.size()
        && part.rank() == tiles.size()
        && IntStream.range(0, tiles.size())
            .allMatch(d -> whole.dimension(d) == part.dimension(d) * tiles.get(d));
  }

  private static String mesh(Instruction border, String name) {
    String meshes =
        border.attributes(Attributes.CustomCall.class).backendConfig().replace("\\", "");
    Matcher mesh =
        Pattern.compile("\\b" + Pattern.quote(name) + " = #sdy\\.mesh(<[^>]*+>)").matcher(meshes);
    check(border, mesh.find());
    return mesh.group(1);
  }

  private static ShardLayout fromShardy(
      Instruction border, String mesh, List<String> dimensions, Set<String> manual) {
    List<String> names = all(MESH_AXIS, mesh);
    List<Integer> sizes =
        MESH_AXIS.matcher(mesh).results().map(axis -> Integer.valueOf(axis.group(2))).toList();
    // Neither a mesh with its own order of devices nor a part of an axis comes from shard_map.
    check(
        border,
        !mesh.contains("device_ids") && dimensions.stream().noneMatch(d -> d.contains("\":(")));
    List<List<Integer>> axes = new ArrayList<>();
    for (String dimension : dimensions) {
      axes.add(
          all(QUOTED, dimension).stream().filter(manual::contains).map(names::indexOf).toList());
    }
    List<Integer> used = axes.stream().flatMap(List::stream).toList();
    check(border, !used.contains(-1) && Set.copyOf(used).size() == used.size());
    List<Integer> others = Axes.except(names.size(), manual.stream().map(names::indexOf).toList());
    List<List<Integer>> places = new ArrayList<>();
    List<List<Integer>> teams = new ArrayList<>();
    for (int device = 0, count = count(border, sizes); device < count; device++) {
      List<Integer> inMesh = position(device, sizes);
      teams.add(Axes.pick(inMesh, others));
      places.add(
          axes.stream().map(on -> number(Axes.pick(inMesh, on), Axes.pick(sizes, on))).toList());
    }
    return new ShardLayout(
        axes.stream().map(on -> count(border, Axes.pick(sizes, on))).toList(), places, teams);
  }

  private static ShardLayout fromGspmd(Instruction border, String sharding, int rank) {
    if (sharding.equals("{replicated}")) {
      return new ShardLayout(
          Collections.nCopies(rank, 1), List.of(Collections.nCopies(rank, 0)), List.of());
    }
    Matcher form = GSPMD.matcher(sharding);
    check(border, form.find());
    List<Integer> tiles = numbers(border, form.group(1));
    int count = count(border, tiles);
    List<Integer> devices =
        form.group(4) == null
            ? iota(border, form.group(2), form.group(3))
            : numbers(border, form.group(4));
    check(border, tiles.size() >= rank && Axes.sorted(devices).equals(Axes.range(count)));
    List<List<Integer>> places = new ArrayList<>(Collections.nCopies(count, List.of()));
    for (int tile = 0; tile < count; tile++) {
      places.set(devices.get(tile), position(tile, tiles).subList(0, rank));
    }
    return new ShardLayout(tiles.subList(0, rank), places, List.of());
  }

  /** The numbers from zero in an array of these sizes, after it has been transposed. */
  private static List<Integer> iota(Instruction border, String shape, @Nullable String transpose) {
    List<Integer> sizes = numbers(border, shape);
    List<Integer> order = transpose == null ? Axes.range(sizes.size()) : numbers(border, transpose);
    check(border, Axes.sorted(order).equals(Axes.range(sizes.size())));
    List<Integer> back = Axes.inverse(order);
    return IntStream.range(0, count(border, sizes))
        .mapToObj(i -> number(Axes.pick(position(i, Axes.pick(sizes, order)), back), sizes))
        .toList();
  }

  private static List<Integer> position(int number, List<Integer> sizes) {
    Integer[] position = new Integer[sizes.size()];
    for (int d = sizes.size() - 1, rest = number; d >= 0; rest /= sizes.get(d--)) {
      position[d] = rest % sizes.get(d);
    }
    return List.of(position);
  }

  private static int number(List<Integer> position, List<Integer> sizes) {
    int number = 0;
    for (int d = 0; d < sizes.size(); d++) {
      number = number * sizes.get(d) + position.get(d);
    }
    return number;
  }

  private static int count(Instruction border, List<Integer> sizes) {
    int count = 1;
    for (int size : sizes) {
      count *= size;
      check(border, size > 0);
      if (count > MAX_DEVICES) {
        throw new HloException(
            Fault.TOO_LARGE, border, "a mesh has at most " + MAX_DEVICES + " devices");
      }
    }
    return count;
  }

  private static List<Integer> numbers(Instruction border, String list) {
    List<String> items = List.of(list.split(",", -1));
    check(border, items.stream().allMatch(item -> !item.isEmpty() && item.length() <= 4));
    return items.stream().map(Integer::valueOf).toList();
  }

  private static List<String> all(Pattern pattern, String text) {
    return pattern.matcher(text).results().map(match -> match.group(1)).toList();
  }

  private static String annotation(Instruction instruction, String prefix) {
    return instruction.origin().annotations().stream()
        .filter(annotation -> annotation.startsWith(prefix))
        .map(annotation -> annotation.substring(prefix.length()))
        .findFirst()
        .orElse("");
  }

  private static void check(Instruction border, boolean condition) {
    if (!condition) {
      throw ShardUnrolling.unsupported(
          border, "its shardings cannot be read, or do not fit its shapes");
    }
  }
}
