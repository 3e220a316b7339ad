package dev.millrace.hlo.text;

import static java.util.stream.Collectors.joining;

import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Mesh;
import dev.millrace.hlo.Sharding;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The strings in which programs of every form keep their shardings: Shardy's and GSPMD's. */
public final class ShardingText {
  private static final Pattern NAMED_MESH =
      Pattern.compile("(?<![\\w.$])([\\w.$]++) = #sdy\\.mesh(<[^<>]*+>)");
  private static final Pattern SHARDY =
      Pattern.compile("<(?:@([\\w.$]++)|mesh(<[^<>]*+>)), \\[([^\\[\\]]*+)\\]");
  private static final Pattern MESH_AXIS = Pattern.compile("\"([^\"]*+)\"=(\\d{1,9})\\b");
  private static final Pattern DEVICE_IDS = Pattern.compile("device_ids=\\[([\\d, ]*+)\\]");
  private static final Pattern MANUAL_AXES = Pattern.compile("manual_axes\\{([^{}]*+)\\}");
  private static final Pattern BRACES = Pattern.compile("\\{([^{}]*+)\\}");
  private static final Pattern QUOTED = Pattern.compile("\"([^\"]*+)\"");
  private static final Pattern NUMBER = Pattern.compile("(\\d{1,9})");
  private static final Pattern GSPMD =
      Pattern.compile(
          "devices=\\[([\\d,]++)\\](?:<=\\[([\\d,]++)\\](?:T\\(([\\d,]++)\\))?|([\\d,]++))");

  private final Map<String, String> meshes = new HashMap<>();

  /**
   * @param moduleMeshes holds the module's {@code xla.sdy.meshes}, if it has any
   */
  public ShardingText(String moduleMeshes) {
    NAMED_MESH
        .matcher(moduleMeshes.replace("\\", ""))
        .results()
        .forEach(mesh -> meshes.put(mesh.group(1), mesh.group(2)));
  }

  /** Reads GSPMD's {@code {replicated}} or {@code {devices=[2,2]<=[4]}}. */
  public static Sharding gspmd(String text, int rank) {
    if (text.equals("{replicated}")) {
      return Sharding.replicated(rank);
    }
    Matcher form = GSPMD.matcher(text);
    require(form.find(), "it has no sharding that lists devices");
    List<Integer> devices;
    if (form.group(4) == null) {
      List<Integer> sizes = numbers(form.group(2));
      devices =
          Mesh.iota(
              sizes, form.group(3) == null ? Axes.range(sizes.size()) : numbers(form.group(3)));
    } else {
      devices = numbers(form.group(4));
    }
    return Sharding.tiled(rank, Mesh.of(numbers(form.group(1)), devices));
  }

  /**
   * Reads Shardy's form.
   *
   * @param perValue starts with a {@code #sdy.sharding_per_value}
   * @param manualAxes holds a {@code #sdy<manual_axes{...}>}
   */
  public List<Sharding> shardy(String perValue, String manualAxes, int count) {
    List<String> manual =
        all(QUOTED, String.join("", all(MANUAL_AXES, manualAxes.replace("\\", ""))));
    return SHARDY
        .matcher(perValue.replace("\\", ""))
        .results()
        .limit(count)
        .map(value -> shardy(value, manual))
        .toList();
  }

  private Sharding shardy(MatchResult value, List<String> manual) {
    String mesh = value.group(1) == null ? value.group(2) : meshes.getOrDefault(value.group(1), "");
    require(!mesh.isEmpty(), "it names a mesh that the module does not have");
    // JAX's shard_map never splits an axis.
    require(!value.group(3).contains("\":("), "it names a part of a mesh's axis");
    List<String> names = all(MESH_AXIS, mesh);
    List<Integer> sizes =
        MESH_AXIS.matcher(mesh).results().map(axis -> Integer.valueOf(axis.group(2))).toList();
    return new Sharding(
        Mesh.of(sizes, numbers(String.join("", all(DEVICE_IDS, mesh)))),
        all(BRACES, value.group(3)).stream()
            .map(dimension -> all(QUOTED, dimension).stream().map(names::indexOf).toList())
            .toList(),
        manual.stream().map(names::indexOf).toList());
  }

  /** Shardy's form with its meshes in place and their axes numbered. */
  static String print(List<Sharding> shardings) {
    return "#sdy.sharding_per_value<[" + list(shardings, ShardingText::print) + "]>";
  }

  static String printManualAxes(Sharding sharding) {
    return "#sdy<manual_axes" + axes(sharding.manual()) + ">";
  }

  private static String print(Sharding sharding) {
    Mesh mesh = sharding.mesh();
    return "<mesh<[%s]%s>, [%s]>"
        .formatted(
            list(Axes.range(mesh.sizes().size()), a -> "\"" + a + "\"=" + mesh.sizes().get(a)),
            mesh.places().isEmpty() ? "" : ", device_ids=" + Axes.inverse(mesh.places()),
            list(sharding.dimensions(), ShardingText::axes));
  }

  private static String axes(List<Integer> axes) {
    return "{" + list(axes, axis -> "\"" + axis + "\"") + "}";
  }

  private static <T> String list(List<T> items, Function<T, String> text) {
    return items.stream().map(text).collect(joining(", "));
  }

  private static List<Integer> numbers(String list) {
    return all(NUMBER, list).stream().map(Integer::valueOf).toList();
  }

  private static List<String> all(Pattern pattern, String text) {
    return pattern.matcher(text).results().map(match -> match.group(1)).toList();
  }

  private static void require(boolean condition, String cause) {
    if (!condition) {
      throw new MillraceException(Fault.UNSUPPORTED, cause + Sharding.ADVICE);
    }
  }
}
