package dev.millrace.cli;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import picocli.CommandLine.Option;

/** Finds modules among the files that {@code --xla_dump_to} writes. */
final class DumpFolder {
  /** As in {@code module_0004.jit_f.sm_8.0_gpu_after_optimizations.txt}. */
  private static final Pattern MODULE =
      Pattern.compile(
          "(.*?module_(\\d{1,9})\\.(.+?))\\.(?:sm_[\\d.]+)?\\w*?(before|after)_optimizations"
              + "\\.(txt|hlo\\.pb)(?:\\.gz)?");

  private record Entry(
      Path path, String title, int number, String name, boolean isOptimized, boolean isText) {
    boolean isCalled(String word) {
      return word.equals(title)
          || word.equals(name)
          || name.equals("jit_" + word)
          || word.matches("(module_)?0*" + number);
    }
  }

  @Option(
      names = "--module",
      paramLabel = "NAME",
      description = "In a dump folder, the module with this name or number.")
  Optional<String> wanted = Optional.empty();

  @Option(
      names = "--optimized",
      description = "In a dump folder, takes modules as XLA has left them, not as it got them.")
  boolean optimized;

  /** One file for each module of a folder that the options leave. Any other path is itself. */
  List<Path> modules(Path path) {
    return Files.isDirectory(path)
        ? chosen(path).stream().map(Entry::path).toList()
        : List.of(path);
  }

  /** The same, where there must be just one. */
  Path module(Path path) {
    if (!Files.isDirectory(path)) {
      return path;
    }
    List<Entry> chosen = chosen(path);
    if (chosen.size() > 1) {
      throw Refusals.invalid(
          "%s holds %d such modules; pick one by its number or name with --module:%s"
              .formatted(path, chosen.size(), listing(chosen)));
    }
    return chosen.getFirst().path();
  }

  private List<Entry> chosen(Path folder) {
    List<Entry> all = entries(folder);
    if (all.isEmpty()) {
      throw new MillraceException(
          Fault.NOT_FOUND,
          "%s is a folder, and holds no dump such as module_0001.jit_f.%s_optimizations.txt"
              .formatted(folder, optimized ? "cpu_after" : "before"));
    }
    List<Entry> chosen = all.stream().filter(it -> wanted.map(it::isCalled).orElse(true)).toList();
    if (chosen.isEmpty()) {
      throw new MillraceException(
          Fault.NOT_FOUND,
          "%s has no module %s, but:%s"
              .formatted(folder, Refusals.quote(wanted.orElseThrow()), listing(all)));
    }
    return chosen;
  }

  private List<Entry> entries(Path folder) {
    Comparator<Entry> preference =
        Comparator.comparing(Entry::isOptimized).thenComparing(entry -> !entry.isText());
    try (Stream<Path> files = Files.list(folder)) {
      return files
          .flatMap(file -> entry(file).stream())
          .filter(entry -> entry.isOptimized() || !optimized)
          .collect(
              Collectors.toMap(
                  Entry::title, entry -> entry, (a, b) -> preference.compare(a, b) <= 0 ? a : b))
          .values()
          .stream()
          .sorted(Comparator.comparingInt(Entry::number).thenComparing(Entry::title))
          .toList();
    } catch (IOException e) {
      throw Refusals.cannot("read", folder, e);
    }
  }

  private static Optional<Entry> entry(Path file) {
    Matcher name = MODULE.matcher(String.valueOf(file.getFileName()));
    if (!name.matches() || name.group(1).startsWith(".")) {
      return Optional.empty();
    }
    return Optional.of(
        new Entry(
            file,
            name.group(1),
            Integer.parseInt(name.group(2)),
            name.group(3),
            name.group(4).equals("after"),
            name.group(5).equals("txt")));
  }

  private static String listing(List<Entry> entries) {
    return entries.stream().map(entry -> "\n  " + entry.title()).collect(Collectors.joining());
  }
}
