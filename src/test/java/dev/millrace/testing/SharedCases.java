package dev.millrace.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.frontend.Program;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.format.ShapeText;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.function.ThrowingConsumer;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * Conformance cases kept outside the project, in {@code ../shared/cases} or where {@code
 * -Dcases.folder} says. Without that folder there are none. {@code -Dcases=REGEX} keeps those whose
 * name, such as {@code models/lstm-forward}, contains a match.
 */
public final class SharedCases {
  private static final String SUFFIX = ".jsonl.gz";
  private static final Path FOLDER = Path.of(System.getProperty("cases.folder", "../shared/cases"));

  /** Each list has one entry per replica. */
  public record Case(
      String name,
      Program program,
      List<List<Literal>> arguments,
      List<Literal> results,
      List<List<Literal>> infeed,
      List<List<Literal>> outfeed,
      Tolerance tolerance) {
    public String hlo() {
      return program.text();
    }

    public HloModule module() {
      return HloParser.parse(hlo());
    }

    public int replicas() {
      return arguments.size();
    }

    /** Whether it has one replica and no feeds. */
    public boolean isPlain() {
      return replicas() == 1 && infeed.isEmpty() && outfeed.isEmpty();
    }

    public void assertResult(int replica, Literal actual) {
      tolerance.assertClose(actual, results.get(replica));
    }
  }

  private SharedCases() {}

  /** For a {@code @TestFactory}: one test for each case that is wanted. */
  public static Stream<DynamicTest> tests(Predicate<Case> wanted, ThrowingConsumer<Case> test) {
    return DynamicTest.stream(all().filter(wanted), Case::name, test);
  }

  /** So many cases of each file, drawn by {@code -Dseed}, or with {@code -Dsample=all} all. */
  public static List<Case> sample(int perFile) {
    return sample(all(), perFile);
  }

  /** The same of the cases in other forms than HLO text, which lie beside them in exports. */
  public static List<Case> sampleOfExports(int perFile) {
    return sample(allIn(FOLDER.resolveSibling("exports")), perFile);
  }

  private static List<Case> sample(Stream<Case> all, int perFile) {
    List<Case> cases = new ArrayList<>(all.toList());
    Collections.shuffle(cases, new Random(Long.getLong("seed", 1)));
    long limit = "all".equals(System.getProperty("sample")) ? Long.MAX_VALUE : perFile;
    return cases.stream()
        .collect(
            Collectors.groupingBy(
                c -> c.name().substring(0, c.name().indexOf('/')),
                TreeMap::new,
                Collectors.toList()))
        .values()
        .stream()
        .flatMap(file -> file.stream().limit(limit))
        .toList();
  }

  public static Stream<Case> all() {
    return allIn(FOLDER);
  }

  private static Stream<Case> allIn(Path folder) {
    if (!Files.isDirectory(folder)) {
      SkipLog.note("Conformance cases", "-Dcases.folder names no folder");
      return Stream.empty();
    }
    try (Stream<Path> files = Files.list(folder)) {
      return files.filter(file -> file.toString().endsWith(SUFFIX)).sorted().toList().stream()
          .flatMap(file -> read(file).stream());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static List<Case> read(Path file) {
    Pattern filter = Pattern.compile(System.getProperty("cases", ""));
    String family = file.getFileName().toString().replace(SUFFIX, "");
    List<Case> cases = new ArrayList<>();
    try (BufferedReader lines =
        new BufferedReader(
            new InputStreamReader(new GZIPInputStream(Files.newInputStream(file)), UTF_8))) {
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        JsonNode json = JsonMapper.shared().readTree(line);
        String name = family + "/" + json.get("name").asString();
        if (filter.matcher(name).find()) {
          cases.add(parse(name, json));
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return cases;
  }

  private static Case parse(String name, JsonNode json) {
    JsonNode tolerance = json.path("tolerance");
    List<List<Literal>> arguments = perReplica(json.path("arguments"));
    List<Literal> results = literals(json.path("results"));
    return new Case(
        name,
        json.has("hlo")
            ? Program.of(json.get("hlo").asString())
            : Program.of(json.get("hloBase64").binaryValue()),
        arguments,
        results,
        perReplica(json.path("infeed")),
        perReplica(json.path("outfeed")),
        new Tolerance(tolerance.path("abs").asDouble(0), tolerance.path("rel").asDouble(0)));
  }

  private static List<List<Literal>> perReplica(JsonNode lists) {
    return lists.valueStream().map(SharedCases::literals).toList();
  }

  private static List<Literal> literals(JsonNode list) {
    return list.valueStream().map(SharedCases::literal).toList();
  }

  private static Literal literal(JsonNode json) {
    if (json.has("tuple")) {
      return new TupleLiteral(literals(json.get("tuple")));
    }
    if (!(ShapeText.parse(json.get("shape").asString()) instanceof ArrayShape shape)) {
      return TokenLiteral.INSTANCE;
    }
    ArrayLiteral array = ArrayLiteral.allocate(shape);
    byte[] bytes = Base64.getDecoder().decode(json.get("base64").asString());
    array.data().copyFrom(MemorySegment.ofArray(bytes));
    if (shape.type().bits() < Byte.SIZE) {
      // NumPy leaves the upper bits of a narrow signed integer clear.
      for (long i = 0; i < array.positions(); i++) {
        array.setLong(i, array.getLong(i));
      }
    }
    return array;
  }
}
