package dev.millrace.engine;

import static dev.millrace.engine.Programs.f32s;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.engine.model.Caller;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

class ModelsTest extends ModelFixture {
  @Test
  void aLeaseKeepsItsVersionThroughEveryChange() {
    affine("m", 1).publish();
    try (ModelLease first = engine.models().lease("m")) {
      affine("m", 2).publish();
      engine.models().deleteVersion("m", 1, Caller.DEFAULT);
      assertThat(call("m")).isEqualTo(6);
      engine.models().delete("m", Caller.DEFAULT);

      assertThat(call(first)).isEqualTo(3);
    }
    assertThat(usedBytes()).isZero();
  }

  @Test
  void aJobOutlivesItsModel() {
    affine("m", 1).publish();
    Gate gate = new Gate();
    backend.beforeKernel = _ -> gate.pass();
    Job job;
    try (ModelLease model = engine.models().lease("m")) {
      job = model.call(List.of(Value.of(scalar(2)))).submit();
    }
    gate.awaitReached();
    engine.models().delete("m", Caller.DEFAULT);
    affine("other", 7).publish();
    gate.open();

    assertThat(job.join().literal()).isEqualTo(f32s(3, 3));
  }

  @Test
  void aVersionKeepsTheWeightsOfDeletedBuffers() {
    try (Buffer buffer = engine.buffers().upload(f32s(4, 4))) {
      affine("m", 0).weights(Map.of(0, buffer, 1, buffer)).publish();
    }
    assertThat(call("m")).isEqualTo(12);
    affine("m", 1).publish();
    serve("m", 1);
    assertThat(call("m")).isEqualTo(12);
  }

  @Test
  void weightsOfManyPiecesComeBackWhole() {
    ArrayShape shape = ArrayShape.of(ElementType.U8, (33 << 20) + 5);
    Executable identity = engine.compile("ENTRY e { ROOT w = " + shape + " parameter(0) }");
    byte[] bytes = new byte[(int) shape.byteSize()];
    new Random(1).nextBytes(bytes);
    ArrayLiteral moved = ArrayLiteral.allocate(shape);
    moved.data().copyFrom(MemorySegment.ofArray(bytes));
    try (Buffer buffer = engine.buffers().move(moved, identity.platform(), "")) {
      engine.models().publication("m", identity).weights(Map.of(0, buffer)).publish();
    }
    affine("m", 1).publish();
    serve("m", 1);

    try (ModelLease model = engine.models().lease("m")) {
      assertThat(model.call(List.of()).run().literal())
          .isEqualTo(new ArrayLiteral(shape, MemorySegment.ofArray(bytes)));
    }
  }

  @Test
  void oldVersionsLeaveTheDeviceAlsoAfterACall() {
    restartWith(Limit.OLD_VERSION_TIME, 1);
    affine("m", 1).publish();
    long one = usedBytes();
    affine("m", 2).publish();
    affine("m", 3).publish();
    assertThat(usedBytes()).isEqualTo(one);

    assertThat(call("m", 1)).isEqualTo(3);
    eventually(() -> usedBytes() == one);
  }

  @Test
  void theOldestVersionsGoButNotTheOneToRollBackTo() {
    restartWith(Limit.MODEL_VERSIONS, 3);
    List.of(1, 2, 3, 4).forEach(weight -> affine("m", weight).publish());
    assertThat(versions("m")).containsExactly(2, 3, 4);

    serve("m", 2);
    affine("m", 5).publish();
    assertThat(versions("m")).containsExactly(2, 4, 5);
  }

  @Test
  void aNumberIsNeverGivenTwice() {
    affine("m", 1).publish();
    affine("m", 2).publish();
    serve("m", 1);
    engine.models().deleteVersion("m", 2, Caller.DEFAULT);
    assertThat(affine("m", 3).publish()).isEqualTo(3);
  }

  @Test
  void aVersionThatDoesNotFitTheDeviceChangesNothing() {
    restartWith(Limit.DEVICE_MEMORY, 1 << 20);
    affine("m", 1).publish();
    Value large = Value.of(f32s(new double[200_000]));
    var next = engine.models().publication("m", engine.compile(Affine.program(200_000, 0)));

    assertRefused(next.weights(Map.of(0, large, 1, large))::publish, Fault.BUSY, "memory");

    assertThat(versions("m")).containsExactly(1);
    assertThat(call("m")).isEqualTo(3);
  }

  @Test
  void refusesWhatDoesNotFit() {
    assertRefused(() -> affine("../m", 1), Fault.INVALID_ARGUMENT, "letters");
    assertRefused(
        affine("m", 1).weights(Map.of(0, Value.of(f32s(1))))::publish,
        Fault.INVALID_ARGUMENT,
        "f32[1] does not fit parameter 0");
    assertRefused(() -> call("m"), Fault.NOT_FOUND, "no model");
  }
}
