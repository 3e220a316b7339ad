package dev.millrace.runtime.step;

import dev.millrace.hlo.Instruction;
import java.util.Optional;

/**
 * What the runtime must know of a job's loop.
 *
 * @param coupled whether replicas meet within a step, so that all must be saved at the same one
 * @param leadingInfeed the infeed with which every step begins, if there is one
 * @param lastStep the boundary at which the loop ends whatever its condition says, since a feed
 *     loop that is resumed counts its steps from 0 again
 * @param leavesWhenIdle whether a run ends when all its replicas have waited a while for infeed
 */
public record LoopTerms(
    boolean coupled, Optional<Instruction> leadingInfeed, long lastStep, boolean leavesWhenIdle) {}
