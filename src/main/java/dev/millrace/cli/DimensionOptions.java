package dev.millrace.cli;

import java.util.LinkedHashMap;
import java.util.Map;
import picocli.CommandLine.Option;

/** The option that gives values to a program's symbolic sizes. */
final class DimensionOptions {
  @Option(
      names = "--dimensions",
      split = ",",
      paramLabel = "NAME=SIZE",
      description = "Symbolic sizes that no argument gives, as in b=4,n=128.")
  Map<String, Long> sizes = new LinkedHashMap<>();
}
