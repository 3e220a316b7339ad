package dev.millrace.status;

import java.util.List;

/**
 * Where the time of an execution went.
 *
 * @param kernels those that the first replica launched, the slowest first. Each has its median over
 *     the last 101 repeats.
 * @param timeline what each stream of each device did, over all repeats
 * @param omittedSpans how many more spans there were than the timeline keeps
 */
public record Profile(List<KernelTime> kernels, List<Span> timeline, long omittedSpans) {
  /**
   * One piece of work.
   *
   * @param startMicros since the execution was set up
   */
  public record Span(
      String device, String stream, String name, double startMicros, double durationMicros) {}

  /**
   * One kernel. Its time, operations and bytes are totals over its launches.
   *
   * @param name its kind and number, such as {@code gemm.3}
   * @param lines the lines of the module's text that it came from
   * @param flops the arithmetic that it does, as the compiler counts it
   * @param bytes the sizes of its operands
   */
  public record KernelTime(
      String name,
      MainInstruction main,
      List<Integer> lines,
      long launches,
      double millis,
      double flops,
      double bytes) {
    public double flopsPerSecond() {
      return millis > 0 ? flops / millis * 1e3 : 0;
    }

    public double bytesPerSecond() {
      return millis > 0 ? bytes / millis * 1e3 : 0;
    }
  }
}
