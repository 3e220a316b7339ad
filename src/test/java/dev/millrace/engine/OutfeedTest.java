package dev.millrace.engine;

import static dev.millrace.engine.Programs.echo;
import static dev.millrace.engine.Programs.filled;
import static dev.millrace.engine.Programs.s32;
import static java.time.Duration.ZERO;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.Fault;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;

class OutfeedTest extends EngineFixture {
  private static final OptionalLong BARE = OptionalLong.empty();

  private Job emitting(long steps) {
    return invoke("cpu", echo("s32[]")).arguments(s32(steps)).infeed(s32(7), steps).submit();
  }

  private static List<Long> indices(OutfeedPage page) {
    return page.values().stream().map(OutfeedPage.Entry::index).toList();
  }

  private static long followToTheEnd(Job job) {
    OutfeedPage page = job.follow(0, 10, LONG);
    while (!page.done()) {
      page = job.follow(page.next(), 10, LONG);
    }
    return page.next();
  }

  @Test
  void askingAgainGivesTheSameValuesUntilTheyAreAcknowledged() {
    Job job = emitting(5);
    job.join();

    OutfeedPage page = job.poll(OptionalLong.of(0), 3, ZERO);
    assertThat(indices(page)).containsExactly(0L, 1L, 2L);
    assertThat(page.done()).isFalse();
    assertThat(job.poll(OptionalLong.of(0), 3, ZERO)).isEqualTo(page);

    assertThat(job.poll(OptionalLong.of(page.next()), 3, ZERO).done()).isTrue();
    assertRefused(() -> job.poll(OptionalLong.of(2), 3, ZERO), Fault.GONE, "starts at 3");
    assertRefused(() -> job.poll(OptionalLong.of(6), 3, ZERO), Fault.INVALID_ARGUMENT, "and 5");
  }

  @Test
  void aReaderThatVanishesInALongPollConsumesNothing() {
    Job job = invoke("cpu", echo("s32[]")).arguments(s32(2)).submit();
    var vanished = inBackground(() -> job.poll(BARE, 1, LONG));
    job.feed(s32(1));
    assertThat(indices(vanished.join())).containsExactly(0L);

    OutfeedPage again = job.poll(BARE, 1, LONG);
    assertThat(indices(again)).containsExactly(0L);
    job.delivered(again);
    job.feed(s32(2));
    assertThat(indices(job.poll(BARE, 1, LONG))).containsExactly(1L);
  }

  @Test
  void theProgramWaitsWhileItsBudgetIsFull() {
    restartWith(Limit.OUTFEED_SIZE, 1000);
    Job job = emitting(100);

    awaitWaitingOn(job, 0, "outfeed 'sent'");

    assertThat(engine.counters().jobs().outfeedBytes()).isBetween(800L, 1000L);
    assertThat(drain(job).getFirst()).hasSize(100);
  }

  @Test
  void jobsThatNobodyReadsFillTheTotalButStopNoOther() {
    restartWith(Limit.OUTFEED_TOTAL_SIZE, 1 << 20);
    Job unread = emitting(-1);
    awaitWaitingOn(unread, 0, "outfeed");
    assertThat(engine.counters().jobs().outfeedBytes()).isLessThanOrEqualTo(1 << 20);

    assertThat(emitting(100).join().literal()).isEqualTo(s32(0));
  }

  @Test
  void aFollowerCanResumeBehindWhatItWasSentThoughTheJobsBudgetWasFull() {
    restartWith(Limit.OUTFEED_SIZE, 1000);
    Job job = emitting(100);

    assertThat(followToTheEnd(job)).isEqualTo(100);

    assertThat(indices(job.follow(0, 2, ZERO))).containsExactly(0L, 1L);
  }

  @Test
  void whatAFollowerWasSentGivesWayOnlyWhenItHasCaughtUpAndTheTotalIsFull() {
    restartWith(Limit.OUTFEED_TOTAL_SIZE, 1 << 20);
    Job job =
        invoke("cpu", echo("s32[25000]")).arguments(s32(30)).infeed(filled(25_000, 3), 30).submit();
    awaitWaitingOn(job, 0, "outfeed");

    job.follow(5, 1, ZERO);
    assertThat(job.await(Duration.ofMillis(200)).replicas().getFirst().outfeedSteps())
        .isLessThanOrEqualTo(11);
    assertThat(indices(job.follow(0, 1, ZERO))).containsExactly(0L);

    assertThat(followToTheEnd(job)).isEqualTo(30);
    assertRefused(() -> job.follow(0, 10, ZERO), Fault.GONE, "released");
  }

  @Test
  void whatWasFinishedStaysReadableAfterACancel() {
    restartWith(Limit.OUTFEED_SIZE, 1);
    Job job =
        invoke("cpu", echo("s32[100000]"))
            .arguments(s32(-1))
            .infeed(filled(100_000, 3), -1)
            .submit();
    eventually(() -> job.status().replicas().getFirst().infeedSteps() == 3);
    awaitWaitingOn(job, 0, "outfeed");

    long steps = job.cancel().replicas().getFirst().outfeedSteps();

    assertThat(steps).isBetween(2L, 3L);
    assertThat(drain(job).getFirst()).hasSize((int) steps).containsOnly(filled(100_000, 3));
  }

  @Test
  void aLoopThatACancelCutShortSendsNothing() {
    String hlo =
        Programs.ENDLESS.replace(
            "ROOT last = f32[] while(start), condition=more, body=turn",
            """
            last = f32[] while(start), condition=more, body=turn
            before = token[] after-all()
            ROOT sent = token[] outfeed(last, before), outfeed_shape=f32[]
            """);
    Gate started = new Gate();
    started.open();
    backend.beforeKernel = _ -> started.pass();
    Job job = invoke("cpu", hlo).arguments(Programs.f32(0)).submit();
    started.awaitReached();

    job.cancel();

    assertThat(drain(job)).containsExactly(List.of());
  }

  @Test
  void aLargeValueLeavesWhileTheProgramGoesOn() {
    Job job = invoke("cpu", echo("s32[100000]")).arguments(s32(2)).submit();
    awaitWaitingOn(job, 0, "infeed");
    Gate gate = new Gate();
    backend.beforeDownload = _ -> gate.pass();
    job.feed(filled(100_000, 1));
    gate.awaitReached();
    backend.beforeDownload = _ -> {};

    job.feed(filled(100_000, 2));
    eventually(() -> job.status().replicas().getFirst().infeedSteps() == 2);

    gate.open();
    assertThat(drain(job)).containsExactly(List.of(filled(100_000, 1), filled(100_000, 2)));
  }
}
