"""The job, from cells to a published output."""

import apache_beam as beam
from apache_beam.pvalue import AsIter, AsSingleton

from pipeline.stages.analyze import Analyze
from pipeline.stages.census import TakeCensus
from pipeline.stages.commit import commit
from pipeline.stages.context import Context
from pipeline.stages.copies import NumberCopies
from pipeline.stages.fit import FitFeatures
from pipeline.stages.graph import stage_serving
from pipeline.stages.groups import group
from pipeline.stages.images import LoadImages
from pipeline.stages.keep_order import KeepOrder
from pipeline.stages.nesting import Gather
from pipeline.stages.overlap import CountOverlap
from pipeline.stages.parse import Parse
from pipeline.stages.profile import TakeProfile
from pipeline.stages.reuse import reuse
from pipeline.stages.shuffle import Shuffle
from pipeline.stages.split import AssignSplits
from pipeline.stages.tally import Tally
from pipeline.stages.trace import trace
from pipeline.stages.windows import slide
from pipeline.stages.write import WriteShards


class Mill(beam.PTransform):
    """Turns `Cells` into an output. Returns its manifest, once that is written."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def expand(self, cells: beam.PCollection) -> beam.PCollection:
        context, config = self._context, self._context.plan.config
        chunks, parsed = cells | LoadImages(context) | Parse(context)
        chunks, dropped = chunks | NumberCopies(context, parsed)
        tallies = [parsed, dropped]
        if config.group:
            chunks, cut = chunks | Gather(context, group)
            tallies.append(cut)
        chunks |= AssignSplits(context)
        if config.windows:
            chunks, spare = chunks | Gather(context, slide)
            tallies.append(spare)
        census = chunks | TakeCensus(context.plan, parsed)
        overlap = chunks | CountOverlap(context, census)

        buckets = chunks | Shuffle(context, census)
        if earlier := config.transform_from:
            graph = census | beam.Map(reuse, context, earlier)
        elif context.function:
            graph = buckets | Analyze(context, context.function)
        else:
            graph = census | beam.Map(
                trace, context, AsIter(buckets | FitFeatures(context, census))
            )
        serving = graph | beam.Map(stage_serving, context)
        profile = buckets | TakeProfile(context, graph)

        if not config.output.shuffle:
            buckets = chunks | KeepOrder(context, census)
        shards = buckets | WriteShards(context, census, graph)

        tally = tallies | beam.Flatten() | beam.CombineGlobally(Tally.merge)
        results = map(AsSingleton, (census, overlap, graph, serving, profile))
        return tally | beam.Map(commit, context, *results, AsIter(shards))
