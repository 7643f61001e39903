"""Print an anchor for one synthetic loan application."""

from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import anchors_widget as aw

X, y = aw.make_loans()
X_train, X_test, y_train, _ = train_test_split(X, y, random_state=0)
encode = make_column_transformer(
    (OneHotEncoder(sparse_output=False), ["housing", "purpose", "education"]),
    ("drop", ["applied_on"]),
    remainder="passthrough",
)
model = make_pipeline(encode, HistGradientBoostingClassifier(random_state=0)).fit(X_train, y_train)
denied = X_test[model.predict(X_test) == "denied"]

print("Why does the model deny this synthetic loan application?\n")
print(aw.TabularExplainer(model, X_train).explain(denied.iloc[0]))
