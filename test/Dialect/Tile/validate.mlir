// The right schedules draw no error, and each of the others breaks one rule. Most leave out the
// fetches, since a slot may be empty.
// RUN: kernelc-opt %s -tile-validate -verify-diagnostics

!in = !simt.buffer<input, ?x? of 4>
!shared = !tile.tile<8x8 of f32, #tile.shared<[4, 8, 16, 32, 64, 128]>>
!held = !tile.tile<8x8 of f32, #tile.registers<[1], [2, 4, 8, 16, 32]>>

// Each product stays in flight until the next has begun.
simt.kernel @right attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 48>, tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256 {slots = 2 : i32}
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 4 : !in
  %n = ub.poison : i64
  %zero = ub.poison : !held
  %total = scf.for %k = %n to %n step %n iter_args(%sum = %zero) -> !held : i64 {
    %free = tile.reserve %c expects 256
    tile.fetch %in[%n, %n] to %c[%free] + 0 as !tile.tile<8x8 of f32> by <threads = 0> : !in, i64, i64
    tile.commit %c[%free]
    %slot = tile.acquire %c
    %t = tile.staged %c[%slot] + 0 : !shared
    tile.turn
    %next = tile.mma %t, %t, %sum {async, warpgroups} : !shared, !shared, !held
    tile.turn ends
    tile.await 1
    tile.release %c keep 1
    scf.yield %next : !held
  }
  %done = tile.await 0 (%total : !held) -> !held
  tile.release %c keep 0
  simt.return
}

// A tile keeps its slot through views, branches and loops.
simt.kernel @right_through_control_flow attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %taken = ub.poison : i1
  %free = tile.reserve %c
  tile.commit %c[%free]
  %slot = tile.acquire %c
  %t = tile.staged %c[%slot] + 0 : !shared
  %chosen = scf.if %taken -> !shared {
    %view = tile.reshape %t : !shared -> !shared
    scf.yield %view : !shared
  } else {
    scf.yield %t : !shared
  }
  %last = scf.while (%before = %chosen) : (!shared) -> !shared {
    scf.condition(%taken) %before : !shared
  } do {
  ^bb0(%after: !shared):
    scf.yield %after : !shared
  }
  %read = tile.convert %last : !shared -> !held
  tile.release %c keep 0
  simt.return
}

simt.kernel @read_after_release attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %free = tile.reserve %c
  tile.commit %c[%free]
  %slot = tile.acquire %c
  %t = tile.staged %c[%slot] + 0 : !shared
  tile.release %c keep 0
  // expected-error @+1 {{it reads a slot that is not held}}
  %read = tile.convert %t : !shared -> !held
  simt.return
}

// Holding a later slot of the channel does not help.
simt.kernel @read_of_an_older_slot attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256 {slots = 2 : i32}
  %free = tile.reserve %c
  tile.commit %c[%free]
  %slot = tile.acquire %c
  %t = tile.staged %c[%slot] + 0 : !shared
  %later_free = tile.reserve %c
  tile.commit %c[%later_free]
  %later = tile.acquire %c
  tile.release %c keep 1
  // expected-error @+1 {{it reads a slot that is not held}}
  %read = tile.convert %t : !shared -> !held
  tile.release %c keep 0
  simt.return
}

simt.kernel @released_on_one_path attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %taken = ub.poison : i1
  %free = tile.reserve %c
  tile.commit %c[%free]
  %slot = tile.acquire %c
  %t = tile.staged %c[%slot] + 0 : !shared
  scf.if %taken {
    tile.release %c keep 0
  }
  // expected-error @+1 {{it reads a slot that is not held}}
  %read = tile.convert %t : !shared -> !held
  tile.release %c keep 0
  simt.return
}

// Only the second iteration is wrong.
simt.kernel @released_by_an_earlier_iteration attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %n = ub.poison : i64
  %free = tile.reserve %c
  tile.commit %c[%free]
  %slot = tile.acquire %c
  %t = tile.staged %c[%slot] + 0 : !shared
  scf.for %k = %n to %n step %n : i64 {
    // expected-error @+1 {{it reads a slot that is not held}}
    %read = tile.convert %t : !shared -> !held
    tile.release %c keep 0
  }
  tile.release %c keep 0
  simt.return
}

simt.kernel @release_under_a_product attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %zero = ub.poison : !held
  %free = tile.reserve %c
  tile.commit %c[%free]
  %slot = tile.acquire %c
  %t = tile.staged %c[%slot] + 0 : !shared
  %sum = tile.mma %t, %t, %zero {async, warpgroups} : !shared, !shared, !held
  tile.await 1
  // expected-error @+1 {{a product in flight still reads its slot}}
  tile.release %c keep 0
  %done = tile.await 0 (%sum : !held) -> !held
  simt.return
}

simt.kernel @sum_read_before_its_wait attributes {tile, tile.form = #tile.form<tma>} {
  %zero = ub.poison : !held
  %t = tile.convert %zero : !held -> !shared
  %sum = tile.mma %t, %t, %zero {async, warpgroups} : !shared, !shared, !held
  // expected-error @+1 {{it reads a sum that is in flight}}
  %read = tile.convert %sum : !held -> !shared
  %done = tile.await 0 (%sum : !held) -> !held
  simt.return
}

simt.kernel @wait_for_too_few attributes {tile, tile.form = #tile.form<tma>} {
  %zero = ub.poison : !held
  %t = tile.convert %zero : !held -> !shared
  %sum = tile.mma %t, %t, %zero {async, warpgroups} : !shared, !shared, !held
  // expected-error @+1 {{it reads a sum that is in flight}}
  %done = tile.await 1 (%sum : !held) -> !held
  tile.await 0
  simt.return
}

simt.kernel @sum_as_an_operand attributes {tile, tile.form = #tile.form<tma>} {
  %zero = ub.poison : !held
  %t = tile.convert %zero : !held -> !shared
  %sum = tile.mma %t, %t, %zero {async, warpgroups} : !shared, !shared, !held
  // expected-error @+1 {{it reads a sum that is in flight}}
  %next = tile.mma %sum, %t, %zero {async, warpgroups} : !held, !shared, !held
  tile.await 0
  simt.return
}

// The next iteration would reuse the registers that the product reads.
simt.kernel @operand_overwritten attributes {tile, tile.form = #tile.form<tma>} {
  %n = ub.poison : i64
  %zero = ub.poison : !held
  %t = tile.convert %zero : !held -> !shared
  %total = scf.for %k = %n to %n step %n iter_args(%sum = %zero) -> !held : i64 {
    // expected-error @+1 {{it overwrites an operand of a product in flight}}
    %left = tile.convert %t : !shared -> !held
    %next = tile.mma %left, %t, %sum {async, warpgroups} : !held, !shared, !held
    tile.await 1
    scf.yield %next : !held
  }
  %done = tile.await 0 (%total : !held) -> !held
  simt.return
}

// To keep one slot across iterations, a channel needs two.
simt.kernel @deadlock attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %n = ub.poison : i64
  scf.for %k = %n to %n step %n : i64 {
    %free = tile.reserve %c
    tile.commit %c[%free]
    // expected-error @+1 {{all its channel's slots are held, so it would wait for ever}}
    %slot = tile.acquire %c
    tile.release %c keep 1
  }
  tile.release %c keep 0
  simt.return
}

simt.kernel @other_bytes attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 48>, tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 4 : !in
  %n = ub.poison : i64
  // expected-error @+1 {{it expects other bytes than the 256 that are fetched}}
  %free = tile.reserve %c expects 128
  tile.fetch %in[%n, %n] to %c[%free] + 0 as !tile.tile<8x8 of f32> by <threads = 0> : !in, i64, i64
  simt.return
}

simt.kernel @reserved_twice attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256 {slots = 2 : i32}
  %first = tile.reserve %c
  tile.commit %c[%first]
  // expected-error @+1 {{the slot that was reserved before has not been acquired}}
  %second = tile.reserve %c
  simt.return
}

simt.kernel @fetch_after_commit attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 48>, tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 4 : !in
  %n = ub.poison : i64
  %free = tile.reserve %c expects 256
  tile.commit %c[%free]
  // expected-error @+1 {{its slot is not being filled}}
  tile.fetch %in[%n, %n] to %c[%free] + 0 as !tile.tile<8x8 of f32> by <threads = 0> : !in, i64, i64
  simt.return
}

simt.kernel @commit_to_another_channel attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %d = tile.channel "d" of 256
  %free = tile.reserve %c
  // expected-error @+1 {{its slot is not being filled}}
  tile.commit %d[%free]
  simt.return
}

simt.kernel @acquire_before_commit attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %free = tile.reserve %c
  // expected-error @+1 {{its slot is not the one that the loaders fill next}}
  %slot = tile.acquire %c
  simt.return
}

simt.kernel @acquire_of_another_channel attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %d = tile.channel "d" of 256
  %free = tile.reserve %c
  tile.commit %c[%free]
  // expected-error @+1 {{its slot is not the one that the loaders fill next}}
  %slot = tile.acquire %d
  simt.return
}

simt.kernel @turn_in_a_turn attributes {tile, tile.form = #tile.form<tma>} {
  tile.turn
  // expected-error @+1 {{a turn must end before the next begins}}
  tile.turn
  simt.return
}

simt.kernel @end_without_a_turn attributes {tile, tile.form = #tile.form<tma>} {
  // expected-error @+1 {{a turn must end before the next begins}}
  tile.turn ends
  simt.return
}

// expected-error @+1 {{it ends with a slot, a turn or a product in flight}}
simt.kernel @ends_with_a_slot attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %free = tile.reserve %c
  tile.commit %c[%free]
  %slot = tile.acquire %c
  simt.return
}

// expected-error @+1 {{it ends with a slot, a turn or a product in flight}}
simt.kernel @ends_with_a_reservation attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %free = tile.reserve %c
  simt.return
}

// expected-error @+1 {{it ends with a slot, a turn or a product in flight}}
simt.kernel @ends_with_a_turn attributes {tile, tile.form = #tile.form<tma>} {
  tile.turn
  simt.return
}

// expected-error @+1 {{it ends with a slot, a turn or a product in flight}}
simt.kernel @ends_with_a_product attributes {tile, tile.form = #tile.form<tma>} {
  %zero = ub.poison : !held
  %t = tile.convert %zero : !held -> !shared
  %sum = tile.mma %t, %t, %zero {async, warpgroups} : !shared, !shared, !held
  simt.return
}

simt.kernel @never_awaited attributes {tile, tile.form = #tile.form<tma>} {
  %zero = ub.poison : !held
  %n = ub.poison : i64
  %t = tile.convert %zero : !held -> !shared
  scf.for %i = %n to %n step %n : i64 {
    // expected-error @+1 {{nothing waits for it}}
    tile.mma %t, %t, %zero {async, warpgroups} : !shared, !shared, !held
  }
  simt.return
}

simt.kernel @staged_from_another_channel attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256
  %d = tile.channel "d" of 256
  %free = tile.reserve %c
  tile.commit %c[%free]
  %slot = tile.acquire %c
  // expected-error @+1 {{its slot is another channel's}}
  %t = tile.staged %d[%slot] + 0 : !shared
  %read = tile.convert %t : !shared -> !held
  tile.release %c keep 0
  simt.return
}

simt.kernel @fetch_to_held_slot attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 48>, tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "c" of 256 {slots = 2 : i32}
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 4 : !in
  %n = ub.poison : i64
  %free = tile.reserve %c
  tile.commit %c[%free]
  %slot = tile.acquire %c
  %other = tile.reserve %c
  // expected-error @+1 {{its slot is not being filled}}
  tile.fetch %in[%n, %n] to %c[%slot] + 0 as !tile.tile<8x8 of f32> by <threads = 0> : !in, i64, i64
  tile.commit %c[%slot]
  %s2 = tile.acquire %c
  tile.release %c keep 0
  tile.release %c keep 0
  simt.return
}

simt.kernel @sum_not_passed_on attributes {tile, tile.form = #tile.form<tma>} {
  %zero = ub.poison : !held
  %t = tile.convert %zero : !held -> !shared
  %sum = tile.mma %t, %t, %zero {async, warpgroups} : !shared, !shared, !held
  tile.await 0
  // expected-error @+1 {{it reads a sum that no wait has passed on}}
  %read = tile.convert %sum : !held -> !shared
  simt.return
}

simt.kernel @sum_under_its_successor attributes {tile, tile.form = #tile.form<tma>} {
  %zero = ub.poison : !held
  %t = tile.convert %zero : !held -> !shared
  %sum = tile.mma %t, %t, %zero {async, warpgroups} : !shared, !shared, !held
  %next = tile.mma %t, %t, %sum {async, warpgroups} : !shared, !shared, !held
  // expected-error @+1 {{it reads a sum that is in flight}}
  %a = tile.await 1 (%sum : !held) -> !held
  %read = tile.convert %a : !held -> !shared
  tile.await 0
  simt.return
}

simt.kernel @other_scalars attributes {tile, tile.form = #tile.form<tma>} {
  %c = tile.channel "" of 0
  %group = arith.constant 1 : i32
  %reserved = tile.reserve %c expects 0 sends %group : i32
  tile.commit %c[%reserved]
  // expected-error @+1 {{it receives other scalars than were sent}}
  %slot, %received = tile.acquire %c : i64
  tile.release %c keep 0
  simt.return
}
