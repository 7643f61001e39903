"""All that the results' own display methods use of this package.

`results.base` loads this module on first use, and offers it to the results as `view`.
"""

from anchors_widget.view.anchor import describe as describe
from anchors_widget.view.anchor import query_of as query_of
from anchors_widget.view.anchor import screen as screen
from anchors_widget.view.counterfactuals import change_in_words as change_in_words
from anchors_widget.view.counterfactuals import changes_table as changes_table
from anchors_widget.view.counterfactuals import why_none as why_none
from anchors_widget.view.documents import static_forms as static_forms
from anchors_widget.view.markup import Content as Content
from anchors_widget.view.markup import one_line as one_line
from anchors_widget.view.prose import counterfactuals_prose as counterfactuals_prose
from anchors_widget.view.prose import letter as letter
from anchors_widget.view.prose import prose as prose
from anchors_widget.view.prose import reasons_prose as reasons_prose
from anchors_widget.view.reasons import waterfall as waterfall
from anchors_widget.view.recheck import recheck_table as recheck_table
from anchors_widget.view.recheck import tally as tally
from anchors_widget.view.report import page as page
from anchors_widget.view.review import best_change_in_words as best_change_in_words
from anchors_widget.view.review import reasons_in_words as reasons_in_words
from anchors_widget.view.review import review_outline as review_outline
from anchors_widget.view.review import review_page as review_page
from anchors_widget.view.score import header as header
from anchors_widget.view.slices import slices_card as slices_card
from anchors_widget.view.slices import slices_prose as slices_prose
from anchors_widget.view.spreadsheet import spreadsheet_for as spreadsheet_for
from anchors_widget.view.summary import summary_card as summary_card
from anchors_widget.view.verdict import conditions as conditions
from anchors_widget.view.verdict import sentence as sentence
