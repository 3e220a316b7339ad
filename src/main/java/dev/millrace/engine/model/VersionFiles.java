package dev.millrace.engine.model;

import dev.millrace.tensor.format.Checkpoint;
import dev.millrace.tensor.format.Refusals;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The files in a version's folder at one moment. Two are equal if no file has changed between. */
record VersionFiles(List<Stamp> stamps) {
  private static final Pattern IN_TRANSIT = ending("part|partial|tmp|crdownload|incomplete");
  private static final Pattern PROGRAM = ending("hlo|mlir|mlirbc|stablehlo|vhlo|jax|pb");
  private static final Pattern NO_PROGRAM =
      Pattern.compile("(?is)(readme|licen[sc]e).*|.*\\.(json|md|pbtxt|ya?ml|py|sha256|md5)");

  /** What shows whether a file has changed. One that cannot be looked at has no time. */
  record Stamp(Path file, long size, @Nullable FileTime modified, @Nullable Object identity) {
    static Stamp of(Path file) {
      try {
        BasicFileAttributes it = Files.readAttributes(file, BasicFileAttributes.class);
        return new Stamp(file, it.size(), it.lastModifiedTime(), it.fileKey());
      } catch (IOException _) {
        return new Stamp(file, 0, null, null);
      }
    }
  }

  private static VersionFiles of(List<Path> files) {
    return new VersionFiles(files.stream().map(Stamp::of).toList());
  }

  static VersionFiles in(Path folder) throws IOException {
    return of(visibleIn(folder).stream().filter(it -> !Files.isDirectory(it)).toList());
  }

  /** Sorted, and without what editors, rsync and Kubernetes keep under names with a leading dot. */
  static List<Path> visibleIn(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.filter(it -> !nameOf(it).startsWith(".")).sorted().toList();
    }
  }

  static String nameOf(Path file) {
    return String.valueOf(file.getFileName());
  }

  boolean isCurrent() {
    return equals(of(files().toList()));
  }

  List<Path> weights() {
    return files().filter(it -> Checkpoint.isPart(nameOf(it))).toList();
  }

  /** The one file that can be the program, or of several the one whose ending says so. */
  Path program() {
    List<Path> others =
        files().filter(it -> !Checkpoint.isPart(nameOf(it)) && !matches(NO_PROGRAM, it)).toList();
    for (Path file : others) {
      if (matches(IN_TRANSIT, file)) {
        throw Refusals.invalid(Refusals.quote(nameOf(file)) + " is still being copied");
      }
    }
    List<Path> programs =
        others.size() == 1 ? others : others.stream().filter(it -> matches(PROGRAM, it)).toList();
    if (programs.size() != 1) {
      throw Refusals.invalid(
          "a version needs one program file, such as model.hlo, but its folder holds "
              + files().map(VersionFiles::nameOf).toList());
    }
    return programs.getFirst();
  }

  private Stream<Path> files() {
    return stamps.stream().map(Stamp::file);
  }

  private static boolean matches(Pattern pattern, Path file) {
    return pattern.matcher(nameOf(file)).matches();
  }

  private static Pattern ending(String choices) {
    return Pattern.compile("(?is).*\\.(" + choices + ")(\\.txt|\\.gz)*");
  }
}
