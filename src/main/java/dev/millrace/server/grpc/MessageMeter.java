package dev.millrace.server.grpc;

import dev.millrace.server.http.RequestLimits;
import dev.millrace.server.http.RequestMemory;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import io.grpc.Context;
import io.grpc.ServerStreamTracer;
import io.grpc.Status;
import io.grpc.StatusException;
import java.util.Objects;

/**
 * Holds one call's messages to the limits while they arrive. gRPC gathers a whole message before
 * anyone may read it, and a tracer is all that sees it grow. Its buffers are capped at the size of
 * the heap, so they count as heap.
 */
final class MessageMeter extends ServerStreamTracer {
  private static final Context.Key<MessageMeter> CURRENT = Context.key("meter");

  /** For messages without tensors, which include those of callers who need no token. */
  private static final long SMALL_MESSAGE_BYTES = 64 << 10;

  /** Protobuf ends at 2 GiB. */
  private static final long MAX_REPLY_BYTES = 2047 << 20;

  /** A large field is read in pieces, which are then joined. */
  private static final long HEAP_PER_PARSED_BYTE = 2;

  private final boolean carriesTensors;
  private final RequestLimits limits;
  private final RequestMemory memory;
  private RequestMemory.Lease lease;
  private long wireBytes;
  private long plainBytes;
  private long replyBytes;
  private boolean closed;

  MessageMeter(String method, RequestLimits limits, RequestMemory memory) {
    this.carriesTensors = method.endsWith("Infer");
    this.limits = limits;
    this.memory = memory;
    this.lease = memory.lease();
  }

  static MessageMeter current() {
    return Objects.requireNonNull(CURRENT.get());
  }

  @Override
  public Context filterContext(Context context) {
    return context.withValue(CURRENT, this);
  }

  @Override
  public synchronized void inboundMessage(int number) {
    wireBytes = 0;
    plainBytes = 0;
    replyBytes = 0;
  }

  @Override
  public synchronized void inboundWireSize(long bytes) {
    wireBytes += bytes;
    admit(wireBytes, bytes);
  }

  @Override
  public synchronized void inboundUncompressedSize(long bytes) {
    plainBytes += bytes;
    admit(plainBytes, HEAP_PER_PARSED_BYTE * bytes);
  }

  /** Counts what will wait in gRPC's buffers until the client has read it. */
  synchronized void chargeReply(long bytes) {
    replyBytes += bytes;
    if (replyBytes > MAX_REPLY_BYTES) {
      throw new MillraceException(
          Fault.TOO_LARGE, "the outputs pass the 2 GiB that a message can hold: use HTTP");
    }
    charge(bytes);
  }

  /** Says that the messages so far are done with. */
  synchronized void release() {
    lease.close();
    lease = memory.lease();
  }

  @Override
  public synchronized void streamClosed(Status status) {
    closed = true;
    release();
  }

  private void admit(long messageBytes, long heapBytes) {
    try {
      if (carriesTensors) {
        limits.checkBodySize(messageBytes);
        charge(heapBytes);
      } else if (messageBytes > SMALL_MESSAGE_BYTES) {
        throw new MillraceException(
            Fault.TOO_LARGE,
            "a message without tensors has at most " + SMALL_MESSAGE_BYTES + " bytes");
      }
    } catch (MillraceException refusal) {
      StatusException problem = GrpcProblems.of(refusal);
      throw problem.getStatus().asRuntimeException(problem.getTrailers());
    }
  }

  private void charge(long bytes) {
    if (!closed) {
      lease.chargeHeap(bytes);
    }
  }
}
