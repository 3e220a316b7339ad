package dev.millrace.server.http;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.unit.DataSize;

/**
 * The limits on requests, over HTTP and gRPC alike.
 *
 * @param bodySize of one request, after decompression
 * @param hloSize of one module's text
 * @param requestMemory outside the heap, for the values of all requests in progress; without it, a
 *     quarter of the machine's or container's memory
 * @param requestHeap for the text and small values of all requests in progress; without it, half of
 *     the heap
 * @param requests how many may be in progress, long polls included
 * @param longestWait the longest that a {@code wait} option holds a reply; longer ones are cut to
 *     it
 */
@ConfigurationProperties("millrace.limits")
public record RequestLimits(
    @DefaultValue("16GB") DataSize bodySize,
    @DefaultValue("256MB") DataSize hloSize,
    @Nullable DataSize requestMemory,
    @Nullable DataSize requestHeap,
    @DefaultValue("900") int requests,
    @DefaultValue("5m") Duration longestWait) {

  public void checkBodySize(long bytes) {
    if (bytes > bodySize.toBytes()) {
      throw tooLarge("the body", bodySize.toBytes(), "body-size");
    }
  }

  static MillraceException tooLarge(String what, long limit, String property) {
    return new MillraceException(
        Fault.TOO_LARGE,
        "%s is past the limit of %d bytes: see millrace.limits.%s"
            .formatted(what, limit, property));
  }
}
