"""This module plans a trim that the window does not force, if the trim lowers the bill."""

import itertools
from dataclasses import replace

from harness.context import tokens
from harness.context.compaction import Compaction
from harness.context.tally import Tally
from harness.context.view import CompactionPlan
from harness.context.working_set import Trim, WorkingSet
from harness.pricing import Pricing

_SUMMARY_TOKENS = 2000
_OUTPUT_PRICE = 5  # as a multiple of the plain input price


async def plan_for_cost(
    compaction: Compaction, tally: Tally, working_set: WorkingSet, pricing: Pricing, *, is_cached: bool
) -> CompactionPlan | None:
    """Returns the plan of a trim that pays now, or None. `is_cached` says whether the provider's cache is still warm.

    The older turns are recapped. If the recap has grown long, the model is asked for a summary in its place, but only
    while the cache pays for most of that request.
    """

    def pays(plan: CompactionPlan) -> bool:
        sent = compaction.head(plan)
        after = tokens.total(sent) + (_SUMMARY_TOKENS if needs_summary else 0)
        shared = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(sent, tally.sent, strict=False))
        unchanged = tokens.total(message for message, _ in shared)
        trim = Trim(tally.used, as_billed(after), as_billed(unchanged), summary_cost if needs_summary else 0)
        earlier = list(map(as_billed, tally.earlier_sizes))
        return tally.size - after >= working_set.least_gain and trim.pays(earlier, pricing, is_cached=is_cached)

    def as_billed(size: int) -> float:
        return (tally.overhead + size) * tally.scale

    recapping = compaction.recapping()
    recapped, bare = (tokens.total(compaction.head(each)) for each in (recapping, compaction.summarising()))
    needs_summary = is_cached and recapped - bare > working_set.recap + _SUMMARY_TOKENS
    summary_cost = pricing.cached * tally.used + _OUTPUT_PRICE * _SUMMARY_TOKENS
    plan = compaction.summarising() if needs_summary else recapping
    if not (pays(plan) and pays(plan := await compaction.with_files(plan))):  # files are read only if it may pay
        return None
    if not needs_summary:
        return plan
    text = await compaction.by_model(plan.kept, int(_SUMMARY_TOKENS * tokens.BYTES_PER_TOKEN))
    return replace(plan, summary=text) if text else replace(recapping, files=plan.files)
