"""All that the results' own display methods use of this package.

`results.base` loads this module on first use, and offers it to the results as `view`.
"""

from anchors_widget.view.anchor import describe as describe
from anchors_widget.view.anchor import query_of as query_of
from anchors_widget.view.evidence import conditions as conditions
from anchors_widget.view.evidence import sentence as sentence
from anchors_widget.view.prose import letter as letter
from anchors_widget.view.prose import prose as prose
from anchors_widget.view.reasons import change_in_words as change_in_words
from anchors_widget.view.reasons import counterfactuals_outline as counterfactuals_outline
from anchors_widget.view.reasons import counterfactuals_prose as counterfactuals_prose
from anchors_widget.view.reasons import reasons_outline as reasons_outline
from anchors_widget.view.reasons import reasons_prose as reasons_prose
from anchors_widget.view.reasons import why_none as why_none
from anchors_widget.view.render import Block as Block
from anchors_widget.view.render import one_line as one_line
from anchors_widget.view.render import static_forms as static_forms
from anchors_widget.view.review import best_change_in_words as best_change_in_words
from anchors_widget.view.review import reasons_in_words as reasons_in_words
from anchors_widget.view.review import review_outline as review_outline
from anchors_widget.view.review import review_page as review_page
from anchors_widget.view.spreadsheet import spreadsheet_for as spreadsheet_for
from anchors_widget.view.static import anchor_outline as anchor_outline
from anchors_widget.view.static import recheck_outline as recheck_outline
from anchors_widget.view.static import summary_outline as summary_outline
from anchors_widget.view.static import tally as tally
from anchors_widget.view.summary import describe_summary as describe_summary
